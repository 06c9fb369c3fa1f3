import pytest

from slicewright.domain.core.errors import DoesNotFit, OperationFailed
from tests.support.world import World


def states(world):
    return {name: slice_.state for name, slice_ in world.fleet.slices.items()}


def test_waiters_go_by_priority_and_then_by_age():
    world = World(("v5p", 1))
    world.create("holder", "v5p", "4x4x4")
    for name, priority in (("old", 0), ("new", 0), ("urgent", 5)):
        world.create(name, "v5p", "4x4x4", queue=True, priority=priority)
    order = ["holder"]
    for _ in range(3):
        world.delete(order[-1])
        order += [name for name, state in states(world).items() if state == "ACTIVE"]
    assert order == ["holder", "urgent", "old", "new"]


def test_small_requests_do_not_starve_a_large_waiter():
    world = World(("v5p", 2))
    world.create("holder", "v5p", "4x4x4")
    world.create("large", "v5p", "4x4x8", queue=True)
    with pytest.raises(DoesNotFit, match="kept for what waits ahead: large") as refusal:
        world.create("small", "v5p", "2x2x1")
    assert refusal.value.cause == world.create("small", "v5p", "2x2x1", queue=True).waiting_for == "queue"
    world.delete("holder")
    assert states(world) == {"large": "ACTIVE", "small": "PENDING"}
    assert world.get("small").waiting_for == "capacity"


def test_a_waiter_claims_one_pod_and_only_what_it_could_use():
    world = World(("v5p", 3, 2))
    world.break_("v5p-p0-c002-h00")
    world.create("a", "v5p", "4x4x4")
    world.create("b", "v5p", "4x4x8")
    assert world.create("large", "v5p", "4x4x8", queue=True).state == "PENDING"
    assert world.create("other-pod", "v5p", "4x4x4").pod == "v5p-p1"
    assert world.create("broken-cube", "v5p", "2x2x1").cubes == ["v5p-p0-c002"]


def test_a_waiter_that_needs_broken_hardware_back_keeps_new_slices_off_it():
    world = World(("v5p", 2))
    host = world.create("victim", "v5p", "4x4x8", repair="reform").hosts[0]
    world.break_(host)
    assert world.create("small", "v5p", "2x2x1", queue=True).waiting_for == "queue"
    world.mend(host)
    world.settle()
    assert states(world) == {"victim": "ACTIVE", "small": "PENDING"}


def test_a_higher_priority_passes_a_waiters_claim():
    world = World(("v5p", 2))
    world.create("holder", "v5p", "4x4x4")
    world.create("large", "v5p", "4x4x8", queue=True)
    assert world.create("urgent", "v5p", "4x4x4", priority=1).state == "ACTIVE"


def test_a_blocked_repair_goes_before_an_older_and_more_urgent_request():
    world = World(("v5p", 2))
    victim = world.create("victim", "v5p", "4x4x4")
    world.create("holder", "v5p", "4x4x4")
    world.create("queued", "v5p", "4x4x4", queue=True, priority=9)
    world.break_(victim.hosts[0])
    world.delete("holder")
    assert states(world) == {"victim": "ACTIVE", "queued": "PENDING"}


def test_capacity_is_not_handed_out_until_its_teardown_has_ended():
    world = World(("v5p", 1))
    world.create("holder", "v5p", "4x4x4")
    world.create("next", "v5p", "4x4x4", queue=True)
    world.start_delete("holder")
    assert states(world) == {"holder": "DEACTIVATING", "next": "PENDING"}


def test_a_waiters_reason_has_the_present_numbers():
    world = World(("v5p", 3))
    for name in "abc":
        world.create(name, "v5p", "4x4x4")
    assert "has 0 free" in world.create("large", "v5p", "4x4x12", queue=True).reason
    world.delete("a")
    assert "has 1 free" in world.get("large").reason


def test_cancelling_a_waiter_lets_those_behind_it_in():
    world = World(("v5p", 2))
    world.create("holder", "v5p", "4x4x4")
    large = world.start_create("large", "v5p", "4x4x8", queue=True)
    world.create("small", "v5p", "2x2x1", queue=True)
    world.cancel(large)
    with pytest.raises(OperationFailed, match="cancelled"):
        world.finish(large)
    assert states(world) == {"holder": "ACTIVE", "small": "ACTIVE"}


def test_a_queued_request_that_loses_its_place_waits_again_holding_nothing():
    world = World(("v5p", 2))
    request = world.start_create("s", "v5p", "4x4x8", queue=True)
    world.break_("v5p-p0-c001")
    waiting = world.finish(request)
    assert (waiting.state, waiting.waiting_for, waiting.cubes) == ("PENDING", "health", [])
    world.mend("v5p-p0-c001")
    assert world.finish(request).state == "ACTIVE"
