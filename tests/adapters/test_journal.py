import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from slicewright.adapters.event_store.protocol import Snapshot
from slicewright.adapters.event_store.snapshots import take_snapshot
from slicewright.adapters.event_store.sql import SqlEventStore
from slicewright.adapters.journal import Journal
from slicewright.domain.core.errors import StorageError
from slicewright.domain.core.events import Author
from slicewright.domain.model.inventory.events import HardwareDrained, HardwareUndrained
from tests.support.world import World


@pytest.fixture
def world():
    world = World(("v5p", 3), "v3")
    world.create("a", "v5p", "4x4x8")
    world.create("b", "v3", "32x32")
    return world


@pytest.fixture
def store(tmp_path, world):
    with closing(SqlEventStore(tmp_path / "events.db")) as store:
        store.append(world.records)
        yield store


def drain(cube):
    return lambda transaction: transaction.emit(HardwareDrained(f"v5p-p0-c00{cube}"))


def test_a_writer_that_loses_the_race_decides_again_on_what_the_winner_wrote(store):
    saw = []

    def decide(transaction):
        saw.append(list(transaction.fleet.hardware.drains))
        if len(saw) == 1:
            Journal(store).write(Author(), drain(0))
        drain(1)(transaction)

    assert len(Journal(store).write(Author(), decide).fleet.hardware.drains) == 2
    assert saw == [[], ["v5p-p0-c000"]]


def test_a_decision_that_fails_halfway_leaves_no_trace_in_the_cached_state(store, world):
    def decide(transaction):
        drain(0)(transaction)
        raise ZeroDivisionError

    journal = Journal(store)
    with pytest.raises(ZeroDivisionError):
        journal.write(Author(), decide)
    assert journal.current() == world.fleet


def test_a_fleet_that_was_handed_out_never_changes(store, world):
    journal = Journal(store)
    earlier = journal.current()
    Journal(store).write(Author(), drain(0))
    assert journal.current() != earlier == world.fleet


def test_opening_reads_only_the_tail_after_the_snapshot(store, monkeypatch):
    Journal(store, snapshot_every=1).write(Author(), drain(0))
    expected = Journal(store).write(Author(), drain(1)).fleet
    starts, read = [], store.read
    monkeypatch.setattr(store, "read", lambda after, **options: starts.append(after) or read(after, **options))
    assert Journal(store).current() == expected
    assert set(starts) <= {expected.position - 2, expected.position - 1}
    assert Journal(store).at(expected.position, use_snapshot=False) == expected


@pytest.mark.parametrize(
    "spoil",
    [
        lambda good: Snapshot(good.position, b""),
        lambda good: Snapshot(good.position, good.data[:-5]),
        lambda good: Snapshot(good.position, good.data[:99] + bytes([good.data[99] ^ 1]) + good.data[100:]),
        lambda good: Snapshot(good.position, b"other rules".ljust(32) + good.data[32:]),
        lambda good: Snapshot(good.position - 1, good.data),
    ],
)
def test_a_spoiled_snapshot_is_passed_over(store, world, spoil):
    store.save_snapshot(spoil(take_snapshot(replace(world.fleet, slices={}))))
    assert Journal(store).current() == world.fleet


def test_a_gap_in_the_log_is_an_error(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "events.db")) as connection, connection:
        connection.execute("DELETE FROM events WHERE position = 4")
    with pytest.raises(StorageError, match="event 4 is missing"):
        Journal(store).current()


@pytest.mark.parametrize("regrown", [0, 50])
def test_a_process_that_outlives_a_restore_drops_what_the_log_has_lost(store, tmp_path, regrown):
    survivor = Journal(store)
    assert survivor.current().slices
    with closing(sqlite3.connect(tmp_path / "events.db")) as connection, connection:
        connection.execute("DELETE FROM events WHERE position > 1")
    other = Journal(store)
    other.write(Author(), lambda transaction: [transaction.emit(HardwareUndrained("any")) for _ in range(regrown)])
    assert survivor.current() == other.current()
    assert (survivor.current().position, survivor.current().slices) == (1 + regrown, {})


def test_a_position_beyond_the_head_gives_the_head(store, world):
    assert Journal(store).at(5_000) == world.fleet
    assert not store.snapshot_sizes()
