"""Homes and exports of earlier versions open in this one, and in one that has more migrations."""

import gzip
import json
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import Column, Integer, MetaData, Table, Text, inspect, select

from slicewright.adapters.archive import _databases, export_fleet, import_fleet
from slicewright.adapters.first_tables import FIRST_TABLES
from slicewright.adapters.home import Home
from slicewright.adapters.profiles import results
from slicewright.adapters.sql import CACHE, Database
from slicewright.client import StorageError
from tests.adapters.test_archive import all_of
from tests.support.homes import STORED_HOMES, restore

FIRST = next(stored for stored in STORED_HOMES if stored.name == "0.1.0")


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return None if request.param == "sqlite" else request.getfixturevalue("database_url")


def shape(database):
    with database.reading() as connection:
        found = inspect(connection)
        return {
            table: (
                {(each["name"], str(each["type"]), each["nullable"]) for each in found.get_columns(table)},
                found.get_pk_constraint(table)["constrained_columns"],
                sorted(each["column_names"] for each in found.get_indexes(table) + found.get_unique_constraints(table)),
            )
            for table in found.get_table_names()
        }


def shapes(home):
    with ExitStack() as opened:
        databases = _databases(opened, home, opened.enter_context(closing(home.create_stores())))
        return {name: shape(database) for name, database in databases.items()}


def first_home(folder, url):
    """Make the home that 0.1.0 stored, in either dialect, without opening it in this release."""
    stored, home = Home(restore(FIRST, folder / "stored")), Home(folder / "first", database=url).prepared()
    for name, tables in FIRST_TABLES.items():
        with (
            closing(Database(getattr(stored, name), tables)) as source,
            closing(Database(getattr(home, name), tables)) as target,
            source.reading() as reading,
            target.writing() as writing,
        ):
            for table in tables.sorted_tables:
                if rows := reading.execute(select(table)).mappings().all():
                    writing.execute(table.insert(), rows)
    return home


@pytest.mark.parametrize("name", FIRST_TABLES)
def test_the_first_tables_are_those_that_the_first_release_stored(name, tmp_path):
    with (
        closing(Database(restore(FIRST, tmp_path) / f"{name}.db", FIRST_TABLES[name])) as stored,
        closing(Database(tmp_path / "made.db", FIRST_TABLES[name])) as made,
    ):
        assert shape(stored) == shape(made)


async def test_the_first_home_opens_whole_with_the_tables_of_a_new_one(url, tmp_path):
    home = first_home(tmp_path, url)
    assert await all_of(home.path, url) == await all_of(tmp_path / "stored")
    migrated = shapes(home)
    if url:
        with closing(home.create_stores()) as stores, stores.fabric.database.writing() as connection:
            connection.exec_driver_sql(
                "DROP SCHEMA slicewright_events, slicewright_fabric, slicewright_profiles CASCADE"
            )
    assert migrated == shapes(Home(tmp_path / "new", database=url)), "a table changed without a migration"


def to_second(connection):
    connection.exec_driver_sql("CREATE TABLE tallies (files INTEGER NOT NULL)")
    connection.exec_driver_sql("INSERT INTO tallies SELECT count(*) FROM profile_files")


def to_third(connection):
    connection.exec_driver_sql("ALTER TABLE tallies RENAME COLUMN files TO halves")
    connection.exec_driver_sql("UPDATE tallies SET halves = halves * 2")
    connection.exec_driver_sql("ALTER TABLE profile_files ADD COLUMN origin TEXT NOT NULL DEFAULT 'old'")
    connection.exec_driver_sql("CREATE TABLE scratch (text TEXT)")
    connection.exec_driver_sql("INSERT INTO scratch VALUES ('disposable')")


def become_later_release(monkeypatch, steps):
    """Give the profile store one or two more migrations, which add, fill, rename and rewrite."""

    def database(location, present, migrations=()):
        tables = MetaData()
        for table in present.tables.values():
            table.to_metadata(tables)
        Table("tallies", tables, Column("files" if steps == 1 else "halves", Integer, nullable=False))
        if steps == 2:
            tables.tables["profile_files"].append_column(Column("origin", Text, nullable=False))
            Table("scratch", tables, Column("text", Text), info=CACHE)
        return Database(location, tables, [*migrations, to_second, to_third][: len(migrations) + steps])

    monkeypatch.setattr(results, "Database", database)


@pytest.mark.parametrize("given", ["first home", "first export", "second export", "third export"])
async def test_a_later_release_migrates_homes_and_exports_alike(given, url, tmp_path, monkeypatch):
    expected = await all_of(restore(FIRST, tmp_path / "expected"))
    export = FIRST / "export.jsonl.gz"
    files = gzip.decompress(export.read_bytes()).count(b'"profile_files"')
    if steps := {"second export": 1, "third export": 2}.get(given):
        become_later_release(monkeypatch, steps)
        export_fleet(Home(tmp_path / "expected"), export := tmp_path / "later.gz")
        assert b"scratch" not in gzip.decompress(export.read_bytes())
    become_later_release(monkeypatch, 2)
    if given == "first home":
        home = first_home(tmp_path, url)
    else:
        import_fleet(home := Home(tmp_path / "new", database=url), export, log_only=False)
    assert await all_of(home.path, url) == expected
    with closing(results.ProfileStore(home.profiles)) as store, store.database.reading() as connection:
        found = connection.exec_driver_sql("SELECT halves, origin FROM tallies, profile_files").all()
    assert (files > 0, found) == (True, [(2 * files, "old")] * files)


def test_an_export_of_a_later_release_is_refused(tmp_path, monkeypatch):
    become_later_release(monkeypatch, 1)
    export_fleet(Home(restore(FIRST, tmp_path / "old")), tmp_path / "later.gz")
    version = json.loads(gzip.decompress((tmp_path / "later.gz").read_bytes()).split(b"\n")[0])["schemas"]["profiles"]
    monkeypatch.undo()
    with pytest.raises(StorageError, match=f"version {version} of the profiles store, from a newer release"):
        import_fleet(Home(tmp_path / "new"), tmp_path / "later.gz", log_only=False)
    assert not (tmp_path / "new").exists()
