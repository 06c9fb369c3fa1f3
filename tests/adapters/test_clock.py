"""A fleet tells the time by its log store, and by the offset in its log."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from slicewright.adapters import clock
from slicewright.adapters.archive import export_fleet, import_fleet
from slicewright.adapters.event_store.sql import SqlEventStore
from slicewright.adapters.home import Home
from slicewright.adapters.journal import Journal
from slicewright.client import Client
from slicewright.client.connection import Connection
from slicewright.domain.controllers.clock import advance_to_next_stop
from slicewright.domain.core.events import Author
from slicewright.domain.hardware.delays import Delays
from slicewright.domain.model.clock import ClockCaughtUp
from slicewright.domain.model.inventory.events import HardwareUndrained
from tests.support.world import World

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


class SetClock:
    """This stands in for the database's clock, which is then years away from this process's."""

    def __init__(self, monkeypatch):
        self.time = datetime(2040, 1, 1, tzinfo=UTC)
        monkeypatch.setattr(SqlEventStore, "now", lambda _: self.time)
        monkeypatch.setattr(clock, "READING_LIFETIME_SECONDS", 0)


@pytest.fixture
def store_clock(monkeypatch):
    return SetClock(monkeypatch)


@pytest.fixture
def stores(tmp_path):
    world = World(("v5p", 2))
    with closing(Home(tmp_path / "home").create_stores()) as stores:
        stores.journal.store.append(world.records)
        stores.fabric.install(list(world.fleet.hardware.sites.values()), Delays())
        yield stores


def write(journal):
    return journal.write(Author(), lambda transaction: transaction.emit(HardwareUndrained("v5p-p0-c000"))).records


def advance(journal, span):
    journal.write(Author(), lambda transaction: advance_to_next_stop(transaction, span, None, f"advance-{span}"))


def test_events_and_trials_have_the_stores_time_plus_every_advance(stores, store_clock):
    assert write(stores.journal)[0].time == store_clock.time
    advance(stores.journal, DAY)
    advance(stores.journal, HOUR)
    store_clock.time += HOUR
    restarted, expected = Journal(stores.journal.store), store_clock.time + DAY + HOUR
    assert (restarted.now(), restarted.trial().now, write(restarted)[0].time) == (expected,) * 3


def test_the_offset_survives_an_export_and_an_import(stores, store_clock, tmp_path):
    advance(stores.journal, DAY)
    export_fleet(Home(tmp_path / "home"), tmp_path / "export")
    import_fleet(Home(tmp_path / "new"), tmp_path / "export", log_only=False)
    store_clock.time += HOUR
    with closing(Home(tmp_path / "new").open_stores()) as imported:
        assert imported.journal.now() == store_clock.time + DAY


def test_time_moves_on_from_a_last_event_that_is_in_the_future(stores, store_clock, caplog):
    journal, last = stores.journal, write(stores.journal)[0].time
    store_clock.time -= DAY
    assert (journal.now(), journal.is_clock_behind(journal.current())) == (last, True)
    assert write(journal)[0].event == ClockCaughtUp(DAY.total_seconds())
    assert "was 1 day, 0:00:00 in the future" in caplog.text
    store_clock.time += HOUR
    assert not journal.is_clock_behind(journal.current())
    assert [record.time for record in write(journal)] == [last + HOUR]


def test_a_small_step_back_is_waited_out(stores, store_clock):
    last = write(stores.journal)[0].time
    store_clock.time -= clock.TOLERATED_LAG
    assert [record.time for record in write(stores.journal)] == [last]
    assert stores.journal.current().clock_offset == timedelta(0)


async def test_faults_and_times_in_the_past_go_by_the_fleets_clock(stores, store_clock, tmp_path):
    client = Client(Connection(Home(tmp_path / "home"), None, stores))
    advance(stores.journal, DAY)
    start, position = stores.journal.now(), stores.journal.store.head()
    assert (await client.faults.inject("cube", "v5p-p0-c001", after=HOUR)).due_at == start + HOUR
    assert [fault.state for fault in await client.faults.list()] == ["PLANNED"]
    advance(stores.journal, HOUR)
    assert [(fault.state, fault.injected_at) for fault in await client.faults.list()] == [("ACTIVE", start + HOUR)]
    assert (await client.state("30m ago")).position == position


def test_a_watchers_ticks_ask_the_store_for_the_time_once_a_second(stores, monkeypatch):
    elapsed, asked, told = [0.0], [], datetime(2040, 1, 1, tzinfo=UTC)
    monkeypatch.setattr(clock, "time", type("Time", (), {"monotonic": lambda: elapsed[0]}))
    monkeypatch.setattr(stores.journal.store, "now", lambda: asked.append(1) or told + timedelta(seconds=elapsed[0]))
    for tick in range(16):
        elapsed[0] = tick / 8
        assert stores.journal.now() == told + timedelta(seconds=elapsed[0])
    assert len(asked) == 2
