from datetime import timedelta

from tests.support.world import World

CUBE = "v5p-p0-c000"


def drained(world, part):
    world.maintain("drain", part)
    world.settle()
    return world.get("s")


def test_a_drain_swaps_the_cube_whatever_the_repair_policy_and_keeps_new_slices_away():
    world = World(("v5p", 4))
    before = world.create("s", "v5p", "4x4x8", repair="none")
    assert drained(world, f"{CUBE}-h02").cubes == ["v5p-p0-c002", before.cubes[1]]
    assert world.create("next", "v5p", "4x4x4").cubes == ["v5p-p0-c003"]


def test_with_no_spare_the_slice_keeps_running_and_moves_when_it_can():
    world = World(("v5p", 2))
    before = world.create("s", "v5p", "4x4x4")
    world.create("other", "v5p", "4x4x4")
    waiting = drained(world, CUBE)
    assert (waiting.state, waiting.generation) == ("ACTIVE", before.generation)
    assert f"move off {CUBE}" in waiting.reason
    world.delete("other")
    assert world.get("s").cubes == ["v5p-p0-c001"]


def test_undraining_ends_the_wait():
    world = World(("v5p", 1))
    before = world.create("s", "v5p", "4x4x4")
    drained(world, CUBE)
    world.maintain("undrain", CUBE)
    assert world.get("s") == before


def test_a_repair_would_rather_keep_a_drained_cube_than_stay_down():
    world = World(("v5p", 3))
    world.create("s", "v5p", "4x4x8")
    world.create("other", "v5p", "4x4x4")
    drained(world, CUBE)
    world.break_("v5p-p0-c001")
    world.delete("other")
    assert (world.get("s").state, world.get("s").cubes) == ("ACTIVE", [CUBE, "v5p-p0-c002"])


def test_maintenance_moves_slices_when_due_and_gives_the_hardware_back_when_done():
    world = World(("v5p", 2))
    world.create("s", "v5p", "4x4x4")
    world.maintain("schedule", CUBE, starts_at=world.now + timedelta(seconds=100), duration_seconds=50)
    world.wait(99)
    assert world.get("s").cubes == [CUBE]
    world.wait(1)
    assert world.get("s").cubes == ["v5p-p0-c001"]
    assert world.create("next", "v5p", "4x4x4", queue=True).waiting_for == "health"
    world.wait(49)
    assert world.get("next").state == "PENDING"
    world.wait(1)
    assert world.get("next").cubes == [CUBE]


def test_due_maintenance_does_not_start_under_a_slice_that_cannot_move():
    world = World(("v5p", 1))
    world.create("s", "v5p", "4x4x4")
    world.maintain("run", CUBE)
    world.wait(3_600)
    assert world.fleet.hardware.maintenance[CUBE].state == "DUE"
    world.delete("s")
    assert world.fleet.hardware.maintenance[CUBE].state == "RUNNING"
