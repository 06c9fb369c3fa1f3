"""SQLite before 3.51.3 can lose commits if one overlaps the start of a checkpoint, so none may."""

import sqlite3
from contextlib import closing

from sqlalchemy import event

from slicewright.adapters.dialects import MAX_WAL_BYTES
from slicewright.adapters.sql import Database
from tests.adapters.test_versions import TABLES, rows

ROW_BYTES = 2**19


def could_write(path):
    with closing(sqlite3.connect(path, timeout=0)) as other:
        try:
            other.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return False
        return True


def test_every_checkpoint_holds_the_write_lock_and_the_wal_stays_small(tmp_path):
    path, wal, checkpoints = tmp_path / "db", tmp_path / "db-wal", []
    (tmp_path / "link").symlink_to(path)

    def watch(_connection, _cursor, statement, *_):
        if "wal_checkpoint" in statement:
            checkpoints.append(could_write(path))

    with closing(Database(path, TABLES)) as one, closing(Database(tmp_path / "link", TABLES)) as two:
        for database in (one, two):
            event.listen(database._dialect.engine, "before_cursor_execute", watch)
        for database in [one] * 14 + [two] * 14:
            before = len(checkpoints), path.stat().st_size
            with database.writing() as connection:
                connection.exec_driver_sql(f"INSERT INTO notes VALUES (zeroblob({ROW_BYTES}))")
            assert (len(checkpoints) > before[0]) == (path.stat().st_size > before[1]), "SQLite checkpointed by itself"
            assert wal.stat().st_size < MAX_WAL_BYTES + 2 * ROW_BYTES
    assert (checkpoints, rows(path, "SELECT count(*) FROM notes")) == ([False] * 3, [(28,)])
