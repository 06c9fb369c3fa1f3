import random
from functools import cache

import pytest

from slicewright.domain.controllers.recovery import recover
from slicewright.domain.core.errors import Conflict
from slicewright.domain.core.events import Author
from slicewright.domain.model.transaction import Transaction
from slicewright.domain.views.invariants import check_fabric, check_log
from tests.support.world import World

SEEDS = range(40)


def restore(world, backup):
    world.fleet, world.records = backup, world.records[: backup.position]
    transaction = Transaction(backup, world.now, Author())
    recovery = recover(transaction, world.inventory(), world.inventory())
    world.fleet, world.records = transaction.fleet, world.records + transaction.records
    world.write()
    return recovery


def violations(world):
    return [*check_log(world.fleet), *check_fabric(world.fleet, world.inventory())]


def test_what_the_log_does_not_know_is_quarantined_and_left_running():
    world = World(("v4", 6))
    for name in ("kept", "deleted", "moved"):
        world.create(name, "v4", "4x4x4")
    backup = world.fleet
    world.delete("deleted")
    world.create("unknown", "v4", "2x2x2")
    world.break_("v4-p0-c002-h00")
    world.write()
    world.settle()
    before = world.inventory()

    recovery = restore(world, backup)

    assert [(each.name, each.units, each.vms) for each in recovery.quarantined] == [
        ("moved", ["v4-p0-c003"], 16),
        ("unknown", ["v4-p0-c001"], 2),
    ]
    assert (recovery.lost, world.get("kept").state, world.get("unknown").state) == (["deleted"], "ACTIVE", "FAILED")
    world.settle()
    assert (world.inventory(), violations(world)) == (before, [])
    assert world.create("new", "v4", "4x4x8").cubes == ["v4-p0-c004", "v4-p0-c005"]
    with pytest.raises(Conflict, match="quarantined"):
        world.finish(world.start_repair("moved"))
    world.delete("moved")
    assert world.finish(world.start_repair("deleted")).cubes == ["v4-p0-c003"]
    assert not restore(world, world.fleet).was_behind


@cache
def recover_from_some_backup(seed):
    """Check one random history, and return what its recovery found."""
    rng, world, backups = random.Random(seed), World(("v4", 5), "v6e"), []
    shapes = [("v4", "4x4x4"), ("v4", "4x4x8"), ("v4", "2x2x2"), ("v6e", "1x1"), ("v6e", "4x4")]

    def act():
        name = rng.choice("abcdef")
        action = rng.choice(
            [lambda: world.start_create(name, *rng.choice(shapes), queue=True)] * 2
            + [lambda: world.start_delete(name), lambda: world.break_(f"v4-p0-c00{rng.randrange(5)}-h01"), world.settle]
        )
        action()
        world.write()

    for _ in range(30):
        act()
        backups.append(world.fleet)
    world.settle()
    backup = rng.choice(backups[:15])
    recovery = restore(world, backup)
    if not recovery.was_behind:
        assert world.inventory().watermark.highest_generation <= backup.generation
    for _ in range(10):
        world.settle()
        assert violations(world) == []
        act()
    for name in list(world.fleet.slices):
        world.delete(name)
    assert (world.inventory().vms, world.inventory().circuits, world.fleet.hardware.ledger.used) == ([], [], {})
    return recovery


@pytest.mark.parametrize("seed", SEEDS)
def test_from_a_backup_of_any_moment_nothing_is_given_twice_and_all_can_be_freed(seed):
    recover_from_some_backup(seed)


def test_those_backups_lack_some_slices_and_have_others_that_are_gone():
    recoveries = list(map(recover_from_some_backup, SEEDS))
    assert sum(bool(each.quarantined) for each in recoveries) >= 15
    assert sum(bool(each.lost) for each in recoveries) >= 5
