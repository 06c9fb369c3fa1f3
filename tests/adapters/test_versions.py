import sqlite3
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar

import pytest
from sqlalchemy import Column, MetaData, Table, Text

from slicewright.adapters.event_store.codec import UPCASTERS, Codec
from slicewright.adapters.sql import Database
from slicewright.domain.core.errors import StorageError
from slicewright.domain.core.events import Event, event
from slicewright.domain.model.fleet import EVENT_TYPES

TABLES = MetaData()
Table("notes", TABLES, Column("text", Text))


@dataclass(frozen=True)
class Paused(Event):
    schema_version: ClassVar[int] = 3
    seconds: float
    why: str


CODEC = Codec(
    {"Paused": Paused},
    {("Paused", 1): lambda old: {"seconds": old["minutes"] * 60}, ("Paused", 2): lambda old: old | {"why": "unknown"}},
)


def test_an_old_event_is_upcast_through_every_version():
    assert CODEC.decode(1, "Paused", 1, '{"minutes": 2}') == Paused(120, "unknown")


@pytest.mark.parametrize(
    ("kind", "version", "data", "message"),
    [
        ("Paused", 4, "{}", "Upgrade slicewright"),
        ("Future", 1, "{}", "Upgrade slicewright"),
        ("Paused", 3, "{", "damaged"),
    ],
)
def test_an_event_that_cannot_be_read_is_an_error_and_never_skipped(kind, version, data, message):
    with pytest.raises(StorageError, match=f"Event 7 .*{message}"):
        CODEC.decode(7, kind, version, data)


def test_an_event_that_could_not_be_read_back_is_never_written():
    with pytest.raises(TypeError, match="Paused lacks @event"):
        Codec().encode(Paused(1, "why"))


def test_a_new_event_cannot_take_a_stored_name():
    with pytest.raises(TypeError, match="has a SliceDeleted already"):
        event(type("SliceDeleted", (Event,), {}))


def test_every_older_version_of_every_event_has_an_upcaster():
    assert set(UPCASTERS) == {
        (name, old) for name, kind in EVENT_TYPES.items() for old in range(1, kind.schema_version)
    }


def rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def add_note(connection):
    connection.exec_driver_sql("INSERT INTO notes VALUES ('migrated')")


def test_each_migration_runs_once(tmp_path):
    for migrations in ([], [add_note], [add_note], [add_note, add_note]):
        Database(tmp_path / "db", TABLES, migrations).close()
    assert rows(tmp_path / "db", "SELECT version, (SELECT count(*) FROM notes) FROM schema_version") == [(3, 2)]


def test_a_migration_that_fails_changes_nothing(tmp_path):
    Database(tmp_path / "db", TABLES).close()
    with pytest.raises(StorageError):
        Database(tmp_path / "db", TABLES, [add_note, lambda connection: connection.exec_driver_sql("nonsense")])
    assert rows(tmp_path / "db", "SELECT version, (SELECT count(*) FROM notes) FROM schema_version") == [(1, 0)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: Database(path, TABLES, [add_note]).close(), "schema version 2, and this release reads up to 1"),
        (lambda path: rows(path, "CREATE TABLE theirs (x)"), "not one of slicewright's"),
        (lambda path: path.write_text("just some text, " * 100), "not a database"),
    ],
)
def test_a_file_that_is_not_ours_to_open_is_refused_untouched(tmp_path, make, message):
    path = tmp_path / "db"
    make(path)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=message):
        Database(path, TABLES)
    assert path.read_bytes() == before
