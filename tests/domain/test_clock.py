"""Where an advance of the clock stops, and what it waits for."""

from datetime import timedelta

import pytest

from slicewright.domain.controllers.clock import LATEST_TIME, advance_to_next_stop, is_settled
from slicewright.domain.core.errors import InvalidRequest
from tests.support.world import World

HOUR, PATIENCE = timedelta(hours=1), timedelta(seconds=20)


def step(world, span, next_fault_at=None):
    """Return what remains of the span."""
    world.write(lambda transaction: advance_to_next_stop(transaction, span, next_fault_at, "advance"))
    world.now = world.fleet.time
    return timedelta(seconds=next(r.event for r in reversed(world.records) if r.request_id).remaining_seconds)


def test_each_deadline_in_the_span_is_decided_at_its_own_time():
    world = World(("v5p", 2))
    start, first = world.now, len(world.records)
    world.maintain("schedule", "v5p-p0-c000", starts_at=start + HOUR, duration_seconds=3_600)
    assert [step(world, span * HOUR) for span in (4, 3, 2)] == [3 * HOUR, 2 * HOUR, 0 * HOUR]
    assert [(type(record.event).__name__, (record.time - start) / HOUR) for record in world.records[first + 1 :]] == [
        *(("ClockAdvanced", 1), ("MaintenanceFellDue", 1), ("MaintenanceStarted", 1)),
        *(("ClockAdvanced", 2), ("MaintenanceEnded", 2), ("ClockAdvanced", 4)),
    ]
    assert world.fleet.clock_offset == 4 * HOUR


def test_a_planned_fault_is_a_stop_and_must_strike_before_the_clock_moves_on():
    world = World(("v5p", 2))
    fault_at = world.now + HOUR
    assert is_settled(world.fleet, world.now, PATIENCE, fault_at)
    assert step(world, 4 * HOUR, fault_at) == 3 * HOUR
    assert not is_settled(world.fleet, world.now, PATIENCE, fault_at)


def test_the_clock_waits_for_the_fabric_but_not_for_stuck_work_or_for_capacity():
    world = World(("v5p", 1))
    world.start_create("s", "v5p", "4x4x4")
    world.start_create("queued", "v5p", "4x4x4", queue=True)
    assert [is_settled(world.fleet, world.now + each * PATIENCE, PATIENCE, None) for each in (0, 1)] == [False, True]
    world.settle()
    assert is_settled(world.fleet, world.now, PATIENCE, None)


def test_the_clock_keeps_clear_of_the_end_of_the_calendar():
    world = World(("v5p", 1))
    world.now = LATEST_TIME - HOUR
    with pytest.raises(InvalidRequest, match="cannot pass 3000-01-01"):
        step(world, 2 * HOUR)
