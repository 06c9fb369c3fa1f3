"""What the SQL stores share: transactions, schema versions and readable errors."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Executable, Integer, MetaData, Table, inspect, select
from sqlalchemy.exc import DBAPIError

from ..domain.core.errors import StorageBusy, StorageError
from .dialects import open_dialect
from .locations import Location

Migration = Callable[[Connection], None]
"""A migration runs on homes and on exports, in either dialect, and on the tables as the one before it left them."""

CACHE = {"is_cache": True}
"""A table with this as its `info` can be rebuilt from the others, so exports leave it out."""

_versions = Table("schema_version", MetaData(), Column("version", Integer, nullable=False))


def is_cache(table: Table) -> bool:
    return table.info == CACHE


class OldStore(NamedTuple):
    connection: Connection
    tables: Mapping[str, Table]


class Database:
    """A store at the schema that `tables` describes. `migrations[n]` takes version n + 1 to n + 2."""

    def __init__(self, location: Location, tables: MetaData, migrations: Sequence[Migration] = ()) -> None:
        self.tables = tables
        self.version = len(migrations) + 1
        self._migrations = migrations
        self._location = location
        self._dialect = open_dialect(location)
        self._is_open = True
        try:
            self._upgrade()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._dialect.close()

    @contextmanager
    def reading(self) -> Generator[Connection]:
        """Yield a connection on which each statement sees the latest commit."""
        try:
            with self._dialect.connect() as connection:
                yield connection
        except DBAPIError as error:
            first, *rest = str(error.orig).strip().split("\n")
            each_host = [line.removeprefix("- ") for line in rest if line.startswith("- host: ")]
            reason = "; ".join(each_host or [first]).removesuffix(".")
            if self._dialect.may_pass(error):
                raise StorageBusy(f"{self._location} cannot be used for now: {reason}.") from error
            raise StorageError(f"{self._location} cannot be used: {reason}.") from error

    def plain_rows(self, query: Executable, parameters: Mapping[str, object]) -> Sequence[Any]:
        """Return the driver's own tuples. To wrap each in SQLAlchemy's `Row` would take a tenth of a replay's time."""
        with self.reading() as connection, connection.execute(query, parameters) as result:
            assert result.cursor is not None
            try:
                return result.cursor.fetchall()
            except connection.dialect.loaded_dbapi.Error as error:
                raise DBAPIError(None, None, error) from error

    @contextmanager
    def snapshot(self) -> Generator[Connection]:
        """Yield a connection on which all statements see the same commit."""
        with self.reading() as connection:
            self._dialect.begin_snapshot(connection)
            yield connection

    @contextmanager
    def writing(self, *, may_be_long: bool = False) -> Generator[Connection]:
        """Yield a write transaction. Only one runs at a time over all processes, so rows are committed in order."""
        # Threads queue here, since SQLite's own wait for its lock is a series of ever longer sleeps.
        # On PostgreSQL it means that waiting writers take up one connection, and leave the others to readers.
        with self._dialect.writer.held(), self.reading() as connection:
            self._dialect.begin_writing(connection, may_be_long=may_be_long)
            yield connection
            connection.commit()

    @contextmanager
    def rebuilding(self, first_tables: MetaData, version: int) -> Generator[OldStore]:
        """Drop all that the store holds, and yield its empty tables as they were at `version`. Then migrate them."""
        with self.writing(may_be_long=True) as connection:
            self.tables.drop_all(connection)
            first_tables.create_all(connection)
            for migrate in self._migrations[: version - 1]:
                migrate(connection)
            old = MetaData()
            old.reflect(connection, only=lambda name, _: name != _versions.name)
            for table in old.tables.values():
                connection.execute(table.delete())  # A migration may have added rows that the caller also has.
            yield OldStore(connection, old.tables)
            for migrate in self._migrations[version - 1 :]:
                migrate(connection)

    def _upgrade(self) -> None:
        with self.snapshot() as connection:
            if self._stored_version(connection) == self.version:
                return
        with self.reading() as connection:
            self._dialect.prepare(connection)
        with self.writing(may_be_long=True) as connection:
            version = self._stored_version(connection)
            if version is None:
                self._dialect.create(connection)
                _versions.create(connection)
                self.tables.create_all(connection, checkfirst=False)
            else:
                for migrate in self._migrations[version - 1 :]:
                    migrate(connection)
            connection.execute(_versions.delete())
            connection.execute(_versions.insert().values(version=self.version))

    def _stored_version(self, connection: Connection) -> int | None:
        names = inspect(connection).get_table_names(self._dialect.schema)
        if not names:
            return None
        version = connection.scalar(select(_versions.c.version)) if _versions.name in names else None
        if version is None:
            raise StorageError(f"{self._location} is a database, but not one of slicewright's. It was left untouched.")
        if version > self.version:
            raise StorageError(
                f"{self._location} has schema version {version}, and this release reads up to {self.version}. "
                "Upgrade slicewright. It was left untouched."
            )
        return version
