"""What the SQL stores share: connections, transactions, schema versions and readable errors."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Column,
    Connection,
    Integer,
    MetaData,
    Table,
    create_engine,
    event,
    inspect,
    select,
)
from sqlalchemy.exc import DBAPIError

from ..domain.errors import StorageBusy, StorageError

Migration = Callable[[Connection], None]
LOCK_WAIT_SECONDS = 10
_PASSING_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PROTOCOL")

_versions = Table("schema_version", MetaData(), Column("version", Integer, nullable=False))


class Database:
    """A SQLite file at the schema that `tables` describes. `migrations[n]` takes version n + 1 to n + 2."""

    def __init__(self, path: Path, tables: MetaData, migrations: Sequence[Migration] = ()) -> None:
        self._path = path
        self._writer = threading.Lock()
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_WAIT_SECONDS},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        try:
            self._upgrade(tables, migrations)
        except StorageError:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Generator[Connection]:
        """Each statement sees the latest commit."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            if getattr(error.orig, "sqlite_errorname", "").startswith(_PASSING_ERRORS):
                raise StorageBusy(f"{self._path} cannot be used for now: {error.orig}.") from error
            raise StorageError(f"{self._path} cannot be used: {error.orig}.") from error

    @contextmanager
    def snapshot(self) -> Generator[Connection]:
        """All statements see the same commit."""
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Generator[Connection]:
        # Threads queue here, since SQLite's own wait for its lock is a series of ever longer sleeps.
        with self._writer, self.reading() as connection:
            # A plain BEGIN takes the write lock late, and then fails at once if another writer has it.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def _upgrade(self, tables: MetaData, migrations: Sequence[Migration]) -> None:
        latest = len(migrations) + 1
        with self.snapshot() as connection:
            if self._version(connection, latest) == latest:
                return
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.writing() as connection:
            version = self._version(connection, latest)
            if version is None:
                _versions.create(connection)
                tables.create_all(connection)
            else:
                for migrate in migrations[version - 1 :]:
                    migrate(connection)
            connection.execute(_versions.delete())
            connection.execute(_versions.insert().values(version=latest))

    def _version(self, connection: Connection, latest: int) -> int | None:
        names = inspect(connection).get_table_names()
        if not names:
            return None
        version = connection.scalar(select(_versions.c.version)) if _versions.name in names else None
        if version is None:
            raise StorageError(f"{self._path} is a database, but not one of slicewright's. It was left untouched.")
        if version > latest:
            raise StorageError(
                f"{self._path} has schema version {version}, and this release reads up to {latest}. "
                "Upgrade slicewright. The file was left untouched."
            )
        return version


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # We say BEGIN ourselves.
    connection.execute("PRAGMA synchronous=FULL")
