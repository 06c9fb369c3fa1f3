"""All that differs between SQLite and PostgreSQL."""

import zlib
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError

from .locations import Schema

LOCK_WAIT_SECONDS = 10
FROZEN_WRITER_SECONDS = 4
"""PostgreSQL ends a transaction that has been silent this long, so a frozen worker cannot keep the others out."""


class Sqlite:
    schema = None

    def __init__(self, path: Path) -> None:
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": LOCK_WAIT_SECONDS}, max_overflow=-1
        )
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, _record: object) -> None:
        connection.isolation_level = None  # We say BEGIN ourselves.
        connection.execute("PRAGMA synchronous=FULL")

    def prepare(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def create(self, connection: Connection) -> None:
        """Do nothing, since opening the file has created the database."""

    def begin_snapshot(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_writing(self, connection: Connection, *, may_be_long: bool) -> None:
        # A plain BEGIN takes the write lock late, and then fails at once if another writer has it.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def may_pass(self, error: DBAPIError) -> bool:
        passing = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PROTOCOL")
        return getattr(error.orig, "sqlite_errorname", "").startswith(passing)


class PostgreSql:
    def __init__(self, location: Schema) -> None:
        self.schema = location.name
        url = make_url(location.url).set(drivername="postgresql+psycopg")
        # Without these limits, a call to a server that has vanished would hang until the system's TCP gave up.
        limits = {
            "connect_timeout": 5,
            "tcp_user_timeout": 15_000,
            "keepalives_idle": 10,
            "application_name": "slicewright",
        }
        self.engine = create_engine(
            url,
            connect_args={name: value for name, value in limits.items() if name not in url.query},
            isolation_level="AUTOCOMMIT",  # We say BEGIN ourselves.
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: Any, _record: object) -> None:
        connection.execute(
            f"SET search_path = {self.schema}; SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; "
            f"SET idle_in_transaction_session_timeout = '{FROZEN_WRITER_SECONDS}s'; "
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )

    def prepare(self, connection: Connection) -> None:
        """Do nothing, since PostgreSQL needs no setup outside a transaction."""

    def create(self, connection: Connection) -> None:
        # IF NOT EXISTS would need the right to create schemas, even where an administrator has made this one.
        if connection.exec_driver_sql(f"SELECT to_regnamespace('{self.schema}')").scalar() is None:
            connection.exec_driver_sql(f"CREATE SCHEMA {self.schema}")

    def begin_snapshot(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_WITH_NO_LIMIT}")

    def begin_writing(self, connection: Connection, *, may_be_long: bool) -> None:
        # Use READ COMMITTED whatever the server's default, so that reads see all that was committed before the lock.
        lock = f"SELECT pg_advisory_xact_lock({zlib.crc32(self.schema.encode())})"
        connection.exec_driver_sql(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {lock}; {_WITH_NO_LIMIT if may_be_long else ''}"
        )

    def may_pass(self, error: DBAPIError) -> bool:
        """Tell whether the error may be transient.

        The SQLSTATEs are, in order: a lost connection, a rollback, a lack of resources, a lock timeout, a shutdown, an
        I/O error, a read-only standby, and an idle transaction's timeout.
        """
        state: str | None = getattr(error.orig, "sqlstate", None)
        if state is None:
            return error.connection_invalidated or type(error).__name__ == "OperationalError"
        return state.startswith(("08", "40", "53", "55P03", "57", "58", "25006", "25P03"))


_WITH_NO_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = 0"
