"""The budgets hold at every position of the log, whatever else happens during a rollout."""

import os
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from slicewright.adapters.event_store.snapshots import restore_snapshot, take_snapshot
from slicewright.domain.controllers.compute.controller import next_group_deadline
from slicewright.domain.core.errors import Conflict, InvalidRequest
from slicewright.domain.model.compute.events import InstancesLaunched, InstancesRetired, RecreationStarted
from slicewright.domain.model.compute.refs import Kind
from slicewright.domain.model.fleet import Fleet
from tests.support.groups import GroupWorld
from tests.support.tally import count_events, examples, require

FEW_EXAMPLES, ALL_EXAMPLES = examples(20), examples(150)
LEAST_PER_RUN = {
    "GoalChanged": 0.5,
    "InstancesReady": 0.1,
    "surges to the limit": 0.15,
    "stops to the limit": 0.1,
} | dict.fromkeys(("GroupResized", "RecreationStarted", "InstancesRefreshed", "RepairStarted", "VmEnded"), 0.03)
EXPECTED_REFUSALS = (
    "cannot both be 0|so it cannot surge|A percentage needs a group of|have the same template|nothing to roll back to"
)
"""The random options sometimes break these rules. Any other error fails the test."""
picks = st.integers(0, 1_000)
templates = st.sampled_from(["v1", "v2", "v2", "bad"])
updates = st.fixed_dictionaries(
    {
        "max_surge": st.sampled_from([0, 0, 1, 3, "20%"]),
        "max_unavailable": st.sampled_from([0, 1, 2, "15%"]),
        "replacement_method": st.sampled_from(["substitute", "substitute", "recreate"]),
        "minimal_action": st.sampled_from(["replace", "replace", "refresh"]),
        "min_ready_seconds": st.sampled_from([0, 20]),
    }
)
steps = st.one_of(
    st.tuples(st.just("update"), templates, updates),
    st.tuples(st.just("canary"), templates, st.integers(0, 4)),
    st.tuples(st.sampled_from(["pause", "resume", "rollback"])),
    st.tuples(st.just("resize"), st.integers(0, 14)),
    st.tuples(st.sampled_from(["fault", "mend", "sicken", "stop", "select", "reject"]), picks),
    st.tuples(st.just("work"), picks),
    st.tuples(st.just("wave")),
    st.tuples(st.just("wave")),
    st.tuples(st.just("wait"), st.sampled_from([5, 20, 100])),
)


def act(world, step):
    def pick(items):
        items = list(items)
        return items[step[1] % len(items) :][:1] if items else []

    busy = [slice_ for slice_ in world.fleet.slices.values() if slice_.has_fabric_work]
    running = [vm for vm in world.vms() if vm.get("instanceStatus") == "RUNNING"]
    match step:
        case "update", template, options:
            world.update(template, settle=False, **options)
        case "canary", template, size:
            world.update("v1", settle=False, canary_template=template, canary_size=size)
        case "resize", size:
            world.call("resize", size=size, settle=False)
        case "fault", _:
            world.break_(*(vm["slicewright"]["host"] for vm in pick(running)))
        case "mend", _:
            world.mend(*pick(world.machinery.faults))
        case "sicken", _:
            for vm in pick(running):
                world.call("setHealth", vm["name"], kind=Kind.INSTANCE, healthy=False, settle=False)
        case "stop", _:
            for vm in pick(running):
                world.end_vm(vm["name"])
        case "select", _:
            world.call("applyUpdatesToInstances", allInstances=True, minimalAction="REPLACE", settle=False)
        case "reject", _:
            for slice_ in pick(each for each in busy if each.phase == "forming"):
                world.reject_preflight(slice_.name)
        case ("work", _) | ("wave",):
            for slice_ in pick(busy) if step[0] == "work" else busy:
                if (now := world.fleet.slices.get(slice_.name)) and now.has_fabric_work:
                    world.drive(slice_.name)
        case "wait", seconds:
            world.pass_time(seconds)
        case (verb,):
            world.call(verb, settle=False)


def measure(fleet):
    """Counted here from the raw state, and not by the code under test."""
    (group,) = fleet.compute.groups.values()
    policy, size = group.config.update, group.size
    surge = -(-policy.max_surge.value * size // 100) if policy.max_surge.is_percent else policy.max_surge.value
    down = (
        policy.max_unavailable.value * size // 100
        if policy.max_unavailable.is_percent
        else policy.max_unavailable.value
    )
    serving = [vm for vm in group.instances.values() if vm.action in ("NONE", "REFRESHING")]
    available = sum(vm.slice in fleet.slices and fleet.slices[vm.slice].is_active for vm in serving)
    return len(group.instances), size + surge, available, size - (down if surge or down else 1)


def size_of(fleet):
    (group,) = fleet.compute.groups.values()
    return group.size


def check_budgets(records):
    """Only a fault, a repair or a new size or policy may leave a budget broken. The group's own steps never do.

    Return how often a step went to the very limit of each budget.
    """
    fleet, before, tally = Fleet(), None, Counter()
    for record in records:
        fleet.apply([record])
        if not fleet.compute.groups:
            continue
        total, most, available, fewest = now = measure(fleet)
        if before and total > before[0]:
            assert isinstance(record.event, InstancesLaunched)
            assert total <= most, record
            tally["surges to the limit"] += total == most > size_of(fleet)
        is_own_step = isinstance(record.event, InstancesRetired | RecreationStarted) and not getattr(
            record.event, "is_repair", False
        )
        if before and is_own_step and available < before[2]:
            assert available >= fewest, record
            tally["stops to the limit"] += available == fewest < size_of(fleet)
        before = now
    return tally


def run_script(size, first, script):
    """Check one script, and return the counts of what happened in it."""
    world = GroupWorld(("v5p", 1), machine="ct5p-hightpu-4t")  # 16 hosts, so surges and repairs run out of room.
    world.group(size, autoHealingPolicies=[{"healthCheck": "check", "initialDelaySec": 30}])
    began = len(world.records)
    for step in (("update", "v2", first), *script):
        try:
            act(world, step)
        except (InvalidRequest, Conflict) as error:
            if not re.search(EXPECTED_REFUSALS, str(error)):
                raise
        world.write()
        assert world.violations() == []
        status, busy = world.view()["status"], any(each.has_fabric_work for each in world.fleet.slices.values())
        deadline = next_group_deadline(world.fleet)
        assert deadline is None or deadline > world.now
        assert status["isStable"] or busy or deadline or world.reason()
        assert "used up by ." not in world.reason()
    tally = count_events(world.records[began:]) + check_budgets(world.records)  # The healing below does not count.

    world.mend(*world.machinery.faults)
    world.update("v2", max_surge=1, max_unavailable=1, replacement_method="substitute", min_ready_seconds=0)
    for _ in range(4):
        world.wait(1_000)
    assert world.templates() == ["v2"] * world.state_of().size
    assert world.view()["status"]["isStable"]
    check_budgets(world.records)
    assert restore_snapshot(take_snapshot(world.fleet)) == world.fleet
    world.call("delete")
    assert (world.fleet.slices, world.fleet.compute.groups, world.inventory().vms) == ({}, {}, [])
    return tally


def search(count):
    tally = Counter()

    @seed(int(os.getenv("STATE_MACHINE_SEED", "1")))
    @settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(size=st.integers(1, 12), first=updates, script=st.lists(steps, min_size=10, max_size=40))
    def run(size, first, script):
        tally.update(run_script(size, first, script))

    run()
    require(tally, LEAST_PER_RUN, count)


@pytest.mark.timeout(ALL_EXAMPLES * 4)
def test_budgets_hold_at_every_position_and_the_healed_group_reaches_its_goal():
    search(FEW_EXAMPLES)


@pytest.mark.slow
@pytest.mark.timeout(ALL_EXAMPLES * 4)
def test_budgets_hold_over_the_full_number_of_examples():
    search(ALL_EXAMPLES)
