"""All that differs between SQLite and PostgreSQL."""

import os
import threading
import zlib
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from ..domain.core.errors import InvalidRequest, StorageBusy, StorageError
from .fair_semaphore import FairSemaphore
from .locations import Location, Schema, split_url

LOCK_WAIT_SECONDS = 10
FROZEN_WRITER_SECONDS = 4
"""PostgreSQL ends a transaction that has been silent this long, so a frozen worker cannot keep the others out."""
CONNECTIONS_PER_STORE = 4
"""A process has at most this many connections to each PostgreSQL store, however often it opens that store."""
MAX_WAL_BYTES = 4 * 2**20


def open_dialect(location: Location) -> "Sqlite | PostgreSql":
    """Return the dialect with its connections. Each call needs one `close`."""
    if isinstance(location, Path):
        return Sqlite(location)
    with _pools_lock:
        key = (os.getpid(), location)  # A forked child must not use its parent's sockets.
        try:
            dialect = _pools[key] = _pools.get(key) or PostgreSql(location)
        except ArgumentError:
            raise InvalidRequest(f"The URL of {location} has a `host` or `port` option that is not valid.") from None
        dialect.users += 1
        return dialect


_pools: "WeakValueDictionary[tuple[int, Schema], PostgreSql]" = WeakValueDictionary()
_pools_lock = threading.RLock()  # A finalizer may close a store while this thread holds the lock.


class Sqlite:
    schema = None

    def __init__(self, path: Path) -> None:
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": LOCK_WAIT_SECONDS}, max_overflow=-1
        )
        event.listen(self.engine, "connect", self._configure)
        self.writer = FairSemaphore(1)
        self._wal = Path(f"{os.path.realpath(path)}-wal")

    def connect(self) -> AbstractContextManager[Connection]:
        return self.engine.connect()

    def close(self) -> None:
        self.engine.dispose()

    @staticmethod
    def _configure(connection: Any, _record: object) -> None:
        connection.isolation_level = None  # We say BEGIN ourselves.
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA wal_autocheckpoint=0")  # See `_checkpoint_if_due`.
        connection.execute(f"PRAGMA journal_size_limit={MAX_WAL_BYTES}")  # A reset cuts the file back to this.

    def prepare(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def create(self, connection: Connection) -> None:
        """Do nothing, since opening the file has created the database."""

    def begin_snapshot(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_writing(self, connection: Connection, *, may_be_long: bool) -> None:
        self._checkpoint_if_due(connection)
        # A plain BEGIN takes the write lock late, and then fails at once if another writer has it.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _checkpoint_if_due(self, connection: Connection) -> None:
        """Checkpoint while holding the write lock, which rules out the WAL-reset bug of SQLite before 3.51.3.

        That bug loses commits if one resets the WAL just as a checkpoint starts. SQLite's automatic checkpoint runs
        without the write lock, and so does a FULL one that fails to get it. A connection cannot checkpoint inside its
        own transaction, so one holds the lock and another does the work.
        """
        with suppress(FileNotFoundError):
            if self._wal.stat().st_size > MAX_WAL_BYTES:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                with self.connect() as other:
                    other.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
                # Only a transaction that begins after the checkpoint can reset the WAL.
                connection.exec_driver_sql("ROLLBACK")

    def may_pass(self, error: DBAPIError) -> bool:
        passing = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PROTOCOL")
        return getattr(error.orig, "sqlite_errorname", "").startswith(passing)


class PostgreSql:
    def __init__(self, location: Schema) -> None:
        self.schema = location.name
        self.users = 0
        self.writer = FairSemaphore(1)
        self._location = location
        self._connections = FairSemaphore(CONNECTIONS_PER_STORE)
        parts = split_url(location.url)
        url = make_url(f"postgresql+psycopg://{parts.user}@{parts.path}?{parts.query}")
        # Without these limits, a call to a server that has vanished would hang until the system's TCP gave up.
        defaults: dict[str, object] = {
            "connect_timeout": 5,
            "tcp_user_timeout": 15_000,
            "keepalives_idle": 10,
            "application_name": "slicewright",
        }
        hosts, ports = zip(*parts.servers(), strict=True)
        if "host" not in url.query and any(hosts):
            defaults["host"] = ",".join(hosts)
        if any(ports):
            defaults["port"] = ",".join(ports)
        if len(hosts) > 1:
            # libpq would take the first host that answers, and a standby gives stale answers and takes no writes.
            defaults["target_session_attrs"] = os.getenv("PGTARGETSESSIONATTRS", "primary")
        self.engine = create_engine(
            url,
            connect_args={name: value for name, value in defaults.items() if name not in url.query}
            | {"client_encoding": "UTF8"},  # With a server's SQL_ASCII, psycopg would return text as bytes.
            isolation_level="AUTOCOMMIT",  # We say BEGIN ourselves.
            pool_size=CONNECTIONS_PER_STORE,
            max_overflow=0,
            pool_pre_ping=True,  # Servers, poolers and failovers all close idle connections.
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", self._configure)

    @contextmanager
    def connect(self) -> Generator[Connection]:
        with ExitStack() as held:
            try:
                held.enter_context(self._connections.held(LOCK_WAIT_SECONDS))
            except TimeoutError:
                raise StorageBusy(
                    f"{self._location} cannot be used for now: this process's {CONNECTIONS_PER_STORE} connections to "
                    f"it were all busy for {LOCK_WAIT_SECONDS} s."
                ) from None
            yield held.enter_context(self.engine.connect())

    def close(self) -> None:
        with _pools_lock:
            self.users -= 1
            if not self.users:
                self.engine.dispose()

    def _configure(self, connection: Any, _record: object) -> None:
        connection.execute(
            f"SET search_path = {self.schema}; SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; "
            f"SET idle_in_transaction_session_timeout = '{FROZEN_WRITER_SECONDS}s'; "
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )

    def prepare(self, connection: Connection) -> None:
        """Do nothing, since PostgreSQL needs no setup outside a transaction."""

    def create(self, connection: Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        # Release 0.1.0 took any encoding, and a fleet that it made there may still lack its profile store.
        has_log = connection.exec_driver_sql("SELECT to_regclass('slicewright_events.events')").scalar()
        if encoding not in ("UTF8", "SQL_ASCII") and not has_log:
            raise StorageError(
                f"{self._location} has the encoding {encoding}, which cannot hold every name and label. "
                "Use a database that was created with ENCODING 'UTF8'."
            )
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
