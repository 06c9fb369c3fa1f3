import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from slicewright.adapters import checkpoints
from slicewright.adapters.event_store import snapshots
from slicewright.adapters.event_store.sql import SqlEventStore
from slicewright.adapters.home import Home
from slicewright.adapters.journal import Journal
from slicewright.adapters.saved_run import saving_to
from slicewright.client.verification import verify
from slicewright.domain.core.errors import StorageError
from slicewright.domain.core.events import Author
from slicewright.domain.model.inventory.events import HardwareDrained, HardwareUndrained
from tests.support.homes import STORED_HOMES, restore
from tests.support.world import World

EVERY = 4


def toggle(transaction, events):
    for _ in range(events):
        cube = f"v5p-p0-c00{transaction.fleet.position % 3}"
        transaction.emit((HardwareUndrained if cube in transaction.fleet.hardware.drains else HardwareDrained)(cube))


def log_of(events):
    world = World(("v5p", 3))
    world.write(lambda transaction: toggle(transaction, events - world.fleet.position))
    return world


@pytest.fixture
def store(location):
    with closing(SqlEventStore(location)) as store:
        store.append(log_of(30).records)
        yield store


def journal_of(store):
    return Journal(store, snapshot_every=EVERY)


def stored(store):
    return sorted(store.snapshot_sizes())


def events_folded(store, position):
    """Count the events that a new process reads, apart from the checkpoint's own, to get the fleet at a position."""
    seen, read = set(), store.read

    def counting(*arguments, **options):
        records = read(*arguments, **options)
        seen.update(record.position for record in records)
        return records

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "read", counting)
        fleet = journal_of(store).at(position)
    assert fleet == Journal(store).at(position, use_snapshot=False)
    return len(seen) - 1


def test_the_first_read_of_a_log_leaves_every_position_a_short_fold_away(store):
    journal_of(store).current()
    assert stored(store) == [4, 8, 12, 16, 20, 24, 28]
    assert max(events_folded(store, position) for position in range(31)) == EVERY - 1


def test_a_writer_stores_the_checkpoints_that_lie_within_its_append(store):
    journal = journal_of(store)
    journal.current()
    journal.write(Author(), lambda transaction: toggle(transaction, 11))
    assert stored(store)[-4:] == [28, 32, 36, 40]
    assert events_folded(store, 37) == 1


def test_checkpoints_of_other_rules_are_replaced(store, monkeypatch):
    journal_of(store).current()
    monkeypatch.setattr(snapshots, "_rules_digest", lambda: b"a later release")
    assert events_folded(store, 13) == 12
    journal_of(store).current()
    assert all(snapshots.restore_snapshot(store.load_snapshot(position)) for position in range(4, 31))


def test_a_damaged_checkpoint_costs_one_longer_fold(store):
    journal_of(store).current()
    store.save_snapshot(store.load_snapshot(16)._replace(data=b"damaged"))
    assert [events_folded(store, 17), events_folded(store, 17)] == [5, 1]


@pytest.mark.parametrize("limit", ["MAX_CHECKPOINTS", "MAX_TOTAL_BYTES"])
def test_a_growing_log_keeps_evenly_spaced_checkpoints_within_each_limit(store, monkeypatch, limit):
    journal = journal_of(store)
    size = len(snapshots.take_snapshot(journal.current()).data)
    monkeypatch.setattr(checkpoints, limit, 5 if limit == "MAX_CHECKPOINTS" else 6 * size)
    for _ in range(10):
        journal.write(Author(), lambda transaction: toggle(transaction, 11))
        *earlier, _latest = (store.snapshot_sizes()[at] for at in stored(store))
        assert len(earlier) <= checkpoints.MAX_CHECKPOINTS
        assert sum(earlier) <= checkpoints.MAX_TOTAL_BYTES
    assert stored(store) == [32, 64, 96, 128, 140]
    monkeypatch.setattr(store, "save_snapshot", lambda *_, **__: pytest.fail("a thinned checkpoint was stored again"))
    assert events_folded(store, 127) == 31


def test_the_latest_checkpoint_is_kept_at_any_size(store, monkeypatch):
    monkeypatch.setattr(checkpoints, "MAX_TOTAL_BYTES", 1)
    journal_of(store).current()
    assert stored(store) == [28]


def test_a_store_that_cannot_be_written_is_still_read_and_is_asked_only_once(store, monkeypatch):
    tries = []

    def refuse(snapshot, drop):
        tries.append(snapshot.position)
        raise StorageError("read-only")

    monkeypatch.setattr(store, "save_snapshot", refuse)
    assert (journal_of(store).current(), tries) == (log_of(30).fleet, [4])


def test_checkpoints_of_a_part_of_the_log_that_was_lost_are_not_believed(tmp_path):
    with closing(SqlEventStore(tmp_path / "events.db")) as store:
        world = log_of(30)
        store.append(world.records)
        journal_of(store).current()
        with closing(sqlite3.connect(tmp_path / "events.db")) as connection, connection:
            connection.execute("DELETE FROM events WHERE position > 10")
        other = log_of(10)
        other.pass_time(1)
        other.write(lambda transaction: [transaction.emit(HardwareUndrained("v5p-p0-c000")) for _ in range(8)])
        store.append(other.records[10:])
        assert (journal_of(store).current(), stored(store)) == (other.fleet, [4, 8, 12, 16])


def test_a_saved_simulation_has_checkpoints(tmp_path):
    world = log_of(2 * checkpoints.MIN_SPACING + 1)
    with saving_to(tmp_path, list(world.fleet.hardware.pods.values())) as save:
        save(world.records)
    with closing(SqlEventStore(tmp_path / "events.db")) as store:
        assert stored(store) == [checkpoints.MIN_SPACING, 2 * checkpoints.MIN_SPACING]


def test_a_home_of_the_first_release_gets_checkpoints_and_verify_checks_each(tmp_path):
    with closing(Home(restore(STORED_HOMES[0], tmp_path)).open_stores()) as stores:
        journal = Journal(stores.journal.store, snapshot_every=128)
        assert verify(journal, stores.fabric).violations == []
        assert stored(journal.store)[:2] == [128, 256]
        journal.store.save_snapshot(snapshots.take_snapshot(replace(journal.at(128), generation=10**6)))
        (violation,) = verify(journal, stores.fabric).violations
        assert (violation.invariant, "at 128" in violation.message) == (6, True)
