"""What only PostgreSQL has to show. The contract suites run on it too."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import event

from slicewright.adapters import dialects
from slicewright.adapters.event_store.protocol import AppendConflict
from slicewright.adapters.event_store.sql import SqlEventStore
from slicewright.adapters.home import Home
from slicewright.adapters.locations import Schema
from slicewright.adapters.sql import Database
from slicewright.domain.core.errors import InvalidRequest, StorageBusy, StorageError
from tests.adapters.test_event_store import record
from tests.adapters.test_versions import TABLES, add_note


def rows(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


def as_another_process(url):
    """A process has one pool and one writer for each URL, so another spelling of the URL stands for another process."""
    return f"{url}{'&' if '?' in url else '?'}application_name=other"


def held_before_its_commit(store):
    reached, go_on = threading.Event(), threading.Event()
    event.listen(store.database._dialect.engine, "commit", lambda _: (reached.set(), go_on.wait(60)))
    return reached, go_on


def test_a_reader_never_skips_an_event_that_commits_late(database_url):
    with (
        ThreadPoolExecutor() as threads,
        closing(SqlEventStore(Schema(database_url, "log"))) as slow,
        closing(SqlEventStore(Schema(as_another_process(database_url), "log"))) as other,
    ):
        reached, go_on = held_before_its_commit(slow)
        first = threads.submit(slow.append, [record(1)])
        assert reached.wait(60)
        second = threads.submit(other.append, [record(2)])
        while not second.done() and not rows(
            database_url, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        ):
            pass
        assert (other.read(), second.done()) == ([], False)
        go_on.set()
        assert (first.result(), second.result(), [each.position for each in other.read()]) == (None, None, [1, 2])


def test_a_frozen_writer_loses_its_turn_and_its_write(database_url, monkeypatch):
    monkeypatch.setattr(dialects, "FROZEN_WRITER_SECONDS", 1)
    with (
        ThreadPoolExecutor() as threads,
        closing(SqlEventStore(Schema(database_url, "log"))) as frozen,
        closing(SqlEventStore(Schema(as_another_process(database_url), "log"))) as other,
    ):
        reached, go_on = held_before_its_commit(frozen)
        late = threads.submit(frozen.append, [record(1, "late")])
        assert reached.wait(60)
        other.append([record(1, "other")])
        go_on.set()
        with pytest.raises(StorageBusy):
            late.result()
        assert [each.event.name for each in frozen.read()] == ["other"]
        with pytest.raises(AppendConflict):
            frozen.append([record(1, "late")])


def test_migrations_run_once_and_a_newer_or_foreign_schema_is_refused_untouched(database_url):
    ours = Schema(database_url, "ours")
    for migrations in ([], [add_note], [add_note]):
        Database(ours, TABLES, migrations).close()
    with pytest.raises(StorageError, match="schema version 2, and this release reads up to 1"):
        Database(ours, TABLES)
    with pytest.raises(StorageError, match="syntax error"):
        Database(ours, TABLES, [add_note, add_note, lambda connection: connection.exec_driver_sql("nonsense")])
    assert rows(database_url, "SELECT version, (SELECT count(*) FROM ours.notes) FROM ours.schema_version") == [(2, 1)]
    rows(database_url, "SELECT 1; CREATE SCHEMA theirs; CREATE TABLE theirs.t (x int)")
    with pytest.raises(StorageError, match="not one of slicewright's"):
        Database(Schema(database_url, "theirs"), TABLES)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hunter2@127.0.0.1/d",
        "postgresql://u:hunter2/x@127.0.0.1/d",
        "postgresql://u:a@hunter2@127.0.0.1/d",
        "postgresql://u:1#hunter2@127.0.0.1/d",
        "postgresql://u:hunter2,127.0.0.1/d",
        "postgresql://u:x@127.0.0.1:1,u:hunter2@127.0.0.1:2/d",
        "postgresql://u:hunter2@127.0.0.1:1,127.0.0.1:99999/d",
        "postgresql://u:hunter2@[::1,127.0.0.1/d",
        "hunter2",
    ],
)
def test_a_wrong_url_is_refused_without_being_repeated(tmp_path, url):
    with pytest.raises(InvalidRequest, match="not of the form") as raised:
        Home(tmp_path, database=url)
    assert "hunter2" not in str(raised.value)


def test_a_wrong_port_option_is_refused_without_being_repeated():
    with pytest.raises(InvalidRequest, match="`port` option") as raised:
        Database(Schema("postgresql://u@127.0.0.1/d?port=hunter2", "log"), TABLES)
    assert "hunter2" not in str(raised.value)
