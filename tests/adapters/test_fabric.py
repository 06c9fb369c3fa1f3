import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from slicewright.adapters.fabric.faults import Effect, FabricCommand, Fault
from slicewright.adapters.fabric.protocol import FabricError, FabricRefusal, PreflightRejection, StaleGeneration
from slicewright.adapters.fabric.simulated import SimulatedFabric
from slicewright.domain.hardware.delays import Delays
from slicewright.domain.hardware.parts import find_part
from slicewright.domain.model.slices.desired_state import desired_state_of
from tests.support.world import World, pods


@pytest.fixture
def fabric(location):
    with closing(SimulatedFabric(location, lambda: datetime.now(UTC))) as fabric:
        fabric.install(pods(("v5p", 2)), Delays().scaled(0))
        yield fabric


@pytest.fixture
def target():
    world = World(("v5p", 2))
    world.start_create("s", "v5p", "4x4x8")
    return replace(desired_state_of(world.fleet.slices["s"]), generation=5)


def teardown_of(target):
    return replace(target, generation=target.generation + 1, placement=None, vacated=target.placement.chips)


async def form(fabric, target):
    for command in (fabric.set_circuits, fabric.preflight, fabric.start_vms):
        await command(target)


def plan(fabric, kind, id, **fields):
    fabric.plan_fault(Fault(kind, id, "PLANNED", datetime.now(UTC), **fields))


async def test_commands_are_idempotent(fabric, target):
    await form(fabric, target)
    once = fabric.inventory()
    await form(fabric, target)
    assert fabric.inventory() == once
    assert (len(once.circuits), len(once.vms), once.watermark.highest_generation) == (96, 32, 5)


async def test_an_emptied_part_still_refuses_an_older_generation(fabric, target):
    await fabric.stop_vms(teardown_of(target))
    await fabric.set_circuits(teardown_of(target))
    for late in (fabric.set_circuits, fabric.start_vms):
        with pytest.raises(StaleGeneration):
            await late(target)
    assert fabric.inventory().circuits == fabric.inventory().vms == []


async def test_ports_and_chips_in_use_are_refused_to_another_slice(fabric, target):
    await form(fabric, target)
    before, intruder = fabric.inventory(), replace(target, slice="t", generation=9)
    for command, goal in (
        (fabric.set_circuits, intruder),
        (fabric.start_vms, intruder),
        (fabric.stop_vms, teardown_of(intruder)),
    ):
        with pytest.raises(FabricRefusal, match="in use by s"):
            await command(goal)
    assert fabric.inventory() == before


async def test_a_dead_host_fails_the_preflight_and_takes_no_vm(fabric, target):
    await fabric.set_circuits(target)
    fabric.break_part(find_part(fabric.sites(), "v5p-p0-c001-h02"))
    with pytest.raises(PreflightRejection) as rejection:
        await fabric.preflight(target)
    assert rejection.value.units == ("v5p-p0-c001",)
    with pytest.raises(FabricRefusal, match="failed host"):
        await fabric.start_vms(target)
    assert fabric.inventory().vms == []


@pytest.mark.parametrize(("effect", "circuits"), [(Effect.ERROR, 0), (Effect.PARTIAL, 48), (Effect.TIMEOUT, 96)])
async def test_the_preflight_walks_what_a_failed_command_really_left(fabric, target, effect, circuits):
    plan(fabric, "command", "connect", calls_left=1, command=FabricCommand.CONNECT, effect=effect, times=1)
    with pytest.raises(FabricError):
        await fabric.set_circuits(target)
    assert len(fabric.inventory().circuits) == circuits
    if circuits < 96:
        with pytest.raises(PreflightRejection, match="wrong neighbours"):
            await fabric.preflight(target)
    await form(fabric, target)


async def test_a_fault_strikes_on_the_nth_call_and_not_before(fabric, target):
    plan(fabric, "switch", "v5p-p0-s00", calls_left=3)
    cursors = []
    for _ in range(4):
        await fabric.set_circuits(target)
        cursors.append(fabric.watermark().health_cursor)
    assert cursors == [0, 0, 1, 1]


def test_a_timed_fault_strikes_when_it_is_due_and_not_before(fabric):
    plan(fabric, "cube", "v5p-p0-c000", due_at=datetime(2999, 1, 1, tzinfo=UTC))
    plan(fabric, "cube", "v5p-p0-c001", due_at=datetime.now(UTC))
    assert [(fault.id, fault.state) for fault in fabric.faults()] == [
        ("v5p-p0-c001", "ACTIVE"),
        ("v5p-p0-c000", "PLANNED"),
    ]


def test_the_cursor_has_every_change_and_only_changes(fabric):
    host = find_part(fabric.sites(), "v5p-p0-c000-h00")
    assert fabric.break_part(host) == fabric.break_part(host)
    assert [fabric.clear_fault(host.id, host) for _ in range(2)] == [True, False]
    assert [(report.cursor, report.broken) for report in fabric.health_since(0)] == [(1, True), (2, False)]
    assert len(fabric.health_since(1)) == 1


async def test_a_command_takes_at_least_its_scaled_delay(fabric, target):
    fabric.install([], Delays(connect_seconds=2).scaled(0.05))
    started = time.monotonic()
    await fabric.set_circuits(target)
    assert time.monotonic() - started >= 0.1
