"""Random requests, faults and late or half-applied commands, with the invariants checked after every step."""

import os
from collections import Counter
from datetime import timedelta
from functools import cache

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from slicewright.adapters.event_store.snapshots import restore_snapshot, take_snapshot
from slicewright.domain.controllers.slices.progress import WorkReport
from slicewright.domain.core.errors import Conflict, NotFound
from slicewright.domain.hardware.parts import find_part, parts_inside
from slicewright.domain.model.fleet import Fleet
from slicewright.domain.model.slices.desired_state import desired_state_of
from slicewright.domain.scheduling.cycle import waiting_reasons
from tests.support.tally import count_events, examples, require
from tests.support.world import World, commands_for

FEW_EXAMPLES, ALL_EXAMPLES = examples(20), examples(120)
RARE = (
    *("ReconfigurationRequested", "DeletionRequested", "SliceDeleted", "ChangeAbandoned", "SliceBlocked"),
    *("SliceDamaged", "RepairStarted", "PreemptionReported", "HardwareRecovered"),
    *("HardwareDrained", "HardwareUndrained", "MaintenanceStarted", "MaintenanceEnded"),
)
LEAST_PER_RUN = {"SliceActivated": 1, "HardwareFailed": 0.1} | dict.fromkeys(RARE, 0.02)
PHASES = [Phase.generate, *([Phase.shrink] if os.getenv("STATE_MACHINE_SHRINK") else [])]  # Shrinking takes minutes.
FLEETS = [
    ([("v5p", 5), ("v5p", 2)], "v5p", ["2x2x1", "2x2x4", "2x4x4", "4x4x4", "4x4x8", "4x4x8T", "4x4x12", "4x8x8T"]),
    ([("v4", 2)], "v4", ["2x2x2", "2x4x4", "4x4x4", "4x4x8"]),
    (["v6e"], "v6e", ["1x1", "2x2", "2x4", "4x4", "8x8", "8x16", "16x16"]),
]
names = st.sampled_from(["a", "b", "c", "d", "e"])
choices = st.integers(0, 10_000)


def pick(items, choice):
    items = list(items)
    return items[choice % len(items)]


@cache
def ids_inside(pod, unit, kind):
    return [part.id for part in (unit, *parts_inside(pod, unit)) if part.kind == kind]


def machine(fleet, accelerator, topologies, tally):
    """Each run of the machine adds the counts of its events to `tally`."""
    shapes = st.sampled_from(topologies)

    class FleetMachine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.world = World(*fleet)
            self.requests = []
            self.jobs = []  # A target and the commands still to send. Some belong to overtaken generations.
            self.sent = []

        @initialize(first=shapes, second=shapes, spot=st.booleans(), repair=st.sampled_from(["swap", "reform"]))
        def begin_with_slices(self, first, second, spot, repair):
            """Hypothesis turns off some rules in each run. Without `create`, the rest would have no slice."""
            self.create("a", first, at_once=True, repair=repair)
            self.create("b", second, at_once=True, queue=True, spot=spot)

        @rule(
            name=names,
            topology=shapes,
            spot=st.booleans(),
            queue=st.booleans(),
            priority=st.integers(0, 1),
            repair=st.sampled_from(["swap", "swap", "reform", "none"]),
            at_once=st.booleans(),
        )
        def create(self, name, topology, at_once, **options):
            twisted = topology.endswith("T")
            self.requests.append(
                self.world.start_create(name, accelerator, topology.rstrip("T"), twisted=twisted, **options)
            )
            if at_once:
                self.finish_one(name)

        @precondition(lambda self: self.world.fleet.slices)
        @rule(choice=choices, topology=shapes)
        def reconfigure(self, choice, topology):
            name = pick(self.world.fleet.slices, choice)
            self.requests.append(self.world.start_reconfigure(name, topology.rstrip("T"), topology.endswith("T")))

        @rule(name=names, action=st.sampled_from(["start_delete", "start_repair"]))
        def delete_or_repair(self, name, action):
            self.requests.append(getattr(self.world, action)(name))

        @precondition(lambda self: self.requests)
        @rule(choice=choices)
        def cancel(self, choice):
            self.world.cancel(pick(self.requests[-3:], choice))

        @rule(choice=choices, kind=st.sampled_from(["host", "host", "link", "cube", "switch"]), recorded=st.booleans())
        def break_something(self, choice, kind, recorded):
            if parts := self.parts(choice, kind):
                self.world.break_(pick(parts, choice // 7))
            if recorded:
                self.world.write()

        @precondition(lambda self: self.world.machinery.faults)
        @rule(choice=choices)
        def mend(self, choice):
            self.world.mend(pick(self.world.machinery.faults, choice))

        @rule(name=names)
        def preempt(self, name):
            self.world.preempt(name)

        @rule(choice=choices, action=st.sampled_from(["drain", "undrain", "schedule", "run", "cancel"]))
        def maintain(self, choice, action):
            hardware = self.world.fleet.hardware
            known = {"undrain": hardware.drains, "cancel": hardware.maintenance}.get(action)
            part = pick(known or self.parts(choice, "host") + self.parts(choice, "cube") * 8, choice // 7)
            try:
                self.world.maintain(action, part, starts_at=self.world.now + timedelta(seconds=choice % 60))
            except (Conflict, NotFound):  # `LEAST_PER_RUN` requires that some of the others are accepted.
                assert action != "drain"

        @rule()
        def let_time_pass(self):
            self.world.now += timedelta(seconds=45)
            self.world.write()

        @precondition(lambda self: self.busy())
        @rule(choice=choices, commands=st.integers(0, 4))
        def start_a_driver(self, choice, commands):
            desired = desired_state_of(pick(self.busy(), choice))
            self.jobs.append((desired, commands_for(desired)))
            for _ in range(commands):
                if self.jobs and self.jobs[-1][0] is desired:
                    self.advance_a_driver(len(self.jobs) - 1, "works")

        @precondition(lambda self: self.jobs)
        @rule(choice=choices, luck=st.sampled_from(["works", "works", "half", "rejected", "gives up"]))
        def advance_a_driver(self, choice, luck):
            job = desired, commands = pick(self.jobs, choice)
            report = None
            if not commands:
                report = WorkReport(desired.generation, "done")
            elif luck == "gives up":
                report = WorkReport(desired.generation, "fabric-failed", "no answer")
            elif commands[0] == "preflight" and luck == "rejected":
                report = WorkReport(desired.generation, "preflight-failed", "a test failed", desired.units[:1])
            elif commands[0] != "preflight" and luck == "half":
                report = self.send(commands[0], desired, half=True)
            else:
                report = self.send(commands.pop(0), desired)
            if report:
                self.jobs.remove(job)
                self.world.report(desired.slice, report)

        @precondition(lambda self: self.busy())
        @rule(choice=choices)
        def finish_a_change(self, choice):
            self.finish_one(pick(self.busy(), choice).name)

        @precondition(lambda self: self.sent)
        @rule(choice=choices)
        def deliver_a_command_again_late(self, choice):
            self.send(*pick(self.sent, choice))

        @invariant()
        def invariants_hold(self):
            assert self.world.violations() == []

        def teardown(self):
            world = self.world
            tally.update(count_events(world.records))
            world.mend(*world.machinery.faults)
            for part in list(world.fleet.hardware.drains):
                world.maintain("undrain", part)
            for part in list(world.fleet.hardware.maintenance):
                if part in world.fleet.hardware.maintenance:
                    world.maintain("cancel", part)
            world.settle()
            self.deliver_all_again()
            waiting = waiting_reasons(world.fleet)
            assert {name for name, slice_ in world.fleet.slices.items() if slice_.change} == set(waiting)
            assert not any(wait.waiting_for == "health" for wait in waiting.values())
            self.check_the_fold()
            for name in list(world.fleet.slices):
                world.delete(name)
            self.deliver_all_again()
            assert world.inventory().circuits == world.inventory().vms == []
            assert world.fleet.hardware.ledger.used == {}
            assert all(world.request_status(request).ended for request in self.requests)

        def check_the_fold(self):
            records, fleet = self.world.records, Fleet()
            for record in records[: len(records) // 2]:
                fleet.apply([record])
            fleet = restore_snapshot(take_snapshot(fleet))
            for record in records[len(records) // 2 :]:
                fleet.apply([record])
            assert fleet == self.world.fleet

        def deliver_all_again(self):
            before = self.world.inventory()
            for command, desired in self.sent:
                self.world.send(command, desired)
            assert self.world.inventory() == before

        def send(self, command, desired, **options):
            def of_others():
                held = self.world.inventory()
                return [each for each in (*held.circuits, *held.vms) if each.slice != desired.slice]

            before = of_others()
            report = self.world.send(command, desired, **options)
            assert of_others() == before
            if (command, desired) not in self.sent:
                self.sent.append((command, desired))
            return report

        def finish_one(self, name):
            if (slice_ := self.world.fleet.slices.get(name)) and slice_.has_fabric_work:
                desired = desired_state_of(slice_)
                self.sent += [(command, desired) for command in commands_for(desired)]
                self.world.drive(name)

        def busy(self):
            return [slice_ for slice_ in self.world.fleet.slices.values() if slice_.has_fabric_work]

        def parts(self, choice, kind):
            """Pick a part of some unit, and more often of a unit that is in use."""
            hardware = self.world.fleet.hardware
            units = [*hardware.ledger.used] * 3 + [unit for pod in hardware.pods.values() for unit in pod.units]
            unit = find_part(hardware.pods, pick(units, choice))
            pod = hardware.pods[unit.pod]
            if kind == "switch":
                return pod.switches
            return ids_inside(pod, unit, kind)

    return FleetMachine


def search(fleet, accelerator, topologies, count):
    tally = Counter()
    options = settings(
        max_examples=count,
        stateful_step_count=60,
        deadline=None,
        database=None,
        phases=PHASES,
        suppress_health_check=list(HealthCheck),
    )
    seeded = seed(int(os.getenv("STATE_MACHINE_SEED", "1")))(machine(fleet, accelerator, topologies, tally))
    run_state_machine_as_test(seeded, settings=options)
    require(tally, LEAST_PER_RUN, count)


on_each_fleet = pytest.mark.parametrize("fleet", FLEETS, ids=["two-pods", "no-spares", "2d"])


@on_each_fleet
@pytest.mark.timeout(ALL_EXAMPLES * 4)
def test_invariants_hold_after_every_step_and_the_healed_fleet_settles(fleet):
    search(*fleet, FEW_EXAMPLES)


@on_each_fleet
@pytest.mark.slow
@pytest.mark.timeout(ALL_EXAMPLES * 4)
def test_invariants_hold_over_the_full_number_of_examples(fleet):
    search(*fleet, ALL_EXAMPLES)
