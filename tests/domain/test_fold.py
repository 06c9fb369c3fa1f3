"""The fold changes slices, groups and workloads in place, which must never show in an earlier fleet."""

from contextlib import closing

import msgspec
import pytest

from slicewright.adapters.event_store.codec import Codec
from slicewright.adapters.event_store.snapshots import restore_snapshot, take_snapshot
from slicewright.adapters.home import Home
from slicewright.domain.core.events import Record
from slicewright.domain.model.fleet import EVENT_TYPES, FOLDS, Fleet
from slicewright.domain.model.rules import Rules
from slicewright.domain.model.slices.events import SliceDeleted, SliceLost
from slicewright.domain.model.slices.state import Slice
from tests.support.homes import STORED_HOMES, restore


@pytest.fixture(scope="module", params=STORED_HOMES, ids=lambda path: path.name)
def stored(request, tmp_path_factory):
    with closing(Home(restore(request.param, tmp_path_factory.mktemp("home"))).open_stores()) as stores:
        with stores.journal.store.database.reading() as connection:
            data = connection.exec_driver_sql("SELECT data FROM events ORDER BY position").scalars().all()
        return list(stores.journal.records()), data


def fleets_after_each_batch(records, size):
    fleet = Fleet()
    for start in range(0, len(records), size):
        fleet = fleet.copy()
        fleet.apply(records[start : start + size])
        yield fleet


def test_every_type_of_event_has_a_rule():
    assert set(FOLDS) == set(EVENT_TYPES.values()), "see Adding an event, in CONTRIBUTING.md"


def test_an_event_cannot_have_two_rules():
    def first(slice_: Slice, event: SliceDeleted | SliceLost, record: Record): ...
    def second(slice_: Slice, event: SliceLost, record: Record): ...

    rules = Rules()
    rules.add(first)
    with pytest.raises(TypeError, match="SliceLost has two rules: first and second"):
        rules.add(second)


@pytest.mark.parametrize("size", [1, 2, 7, 50, 10_000])
def test_batches_of_any_size_give_the_same_fleets_and_leave_the_earlier_ones_alone(stored, size):
    records, _ = stored
    expected = {
        fleet.position: msgspec.json.encode(fleet, order="sorted") for fleet in fleets_after_each_batch(records, 1)
    }
    kept = list(fleets_after_each_batch(records, size))
    assert kept[-1].position == len(records) > 400
    assert [
        fleet.position for fleet in kept if msgspec.json.encode(fleet, order="sorted") != expected[fleet.position]
    ] == []


def test_a_snapshot_at_any_position_restores_the_same_fleet(stored):
    fleets = fleets_after_each_batch(stored[0], 1)
    assert [fleet.position for fleet in fleets if restore_snapshot(take_snapshot(fleet)) != fleet] == []


def test_events_are_written_byte_for_byte_as_the_release_wrote_them(stored):
    records, data = stored
    codec = Codec()
    for record, written in zip(records, data, strict=True):
        assert codec.encode(record.event).startswith(written.removesuffix("}"))  # Later fields may follow.
