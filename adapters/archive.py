"""A whole fleet in one file, to move it between stores of any kind.

It is gzipped JSON lines: a header, a line for each row, and a last line with the SHA-256 of all before it.
"""

import base64
import gzip
import hashlib
import json
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, LargeBinary, Table, select

from ..domain.core.errors import Conflict, InvalidRequest, StorageBusy, StorageError
from .event_store.codec import Codec
from .home import Home
from .profiles.results import ProfileStore
from .sql import Database

FORMAT, VERSION = "slicewright-fleet", 1
_ATTEMPTS = 50
_ROWS_AT_ONCE = 2_000
_CACHES = ("snapshots", "profile_summaries")
"""These tables are caches, so a store that has rows only in them counts as empty."""
_HOW_TO_SET_ASIDE = "Set it aside first: move events.db* away, or rename the schema slicewright_events."

Row = tuple[str, str, dict[str, Any]]
"""A row of an archive names its store and its table, and then gives its values."""


def export_fleet(home: Home, path: Path) -> Counter[str]:
    """Write the fleet to `path`, and count each table's rows.

    The fleet may be running, since the log and the fabric are read as of one moment.
    """
    if os.path.lexists(path):
        raise Conflict(f"{path} exists. Name a new file, so that no backup is written over.")
    with ExitStack() as opened:
        stores = opened.enter_context(closing(home.open_stores()))
        databases = _databases(opened, home, stores.journal.store, stores.fabric)
        for _ in range(_ATTEMPTS):
            with ExitStack() as moment:
                head = stores.journal.store.head()
                views = {name: moment.enter_context(each.snapshot()) for name, each in databases.items()}
                for name, view in views.items():
                    _has_rows(view, databases[name].tables.sorted_tables)  # The first read fixes what a snapshot sees.
                if stores.journal.store.head() == head:
                    return _write(path, databases, views)
    raise StorageBusy("The log never stood still for long enough. Try again when the fleet is quieter.")


def import_fleet(home: Home, path: Path, *, log_only: bool) -> Counter[str]:
    """Load an archive into empty stores. The whole file is checked before anything is written."""
    codec, schemas = Codec(), _header(path)["schemas"]
    for store, table, row in _rows(path):
        if (store, table) == ("events", "events"):
            codec.decode(row["position"], row["type"], row["version"], row["data"])
    with ExitStack() as opened:
        stores = opened.enter_context(closing(home.create_stores()))
        databases = _databases(opened, home, stores.journal.store, stores.fabric)
        if log_only and not stores.fabric.sites():
            raise Conflict(f"{home.fabric} has no fabric for the log to stand beside. Leave out --log-only.")
        if log_only:
            databases = {"events": databases["events"]}
        for name, database in databases.items():
            if (version := schemas.get(name, 0)) != database.version:
                advice = "Upgrade slicewright" if version > database.version else "Import it with its own release first"
                raise StorageError(
                    f"{path} has version {version} of the {name} store, not {database.version}. {advice}."
                )
        # The transactions commit in reverse order. The fabric must commit last, since it marks a fleet as set up.
        order = sorted(databases, key=lambda name: name != "fabric")
        writing = {name: opened.enter_context(databases[name].writing(may_be_long=True)) for name in order}
        for name, connection in writing.items():
            if _has_rows(
                connection, (each for each in databases[name].tables.sorted_tables if each.name not in _CACHES)
            ):
                advice = _HOW_TO_SET_ASIDE if log_only else "Import into a new home or database."
                raise Conflict(f"{getattr(home, name)} is not empty, and was left untouched. {advice}")
        counts = Counter[str]()
        for (store, name), rows in groupby(_rows(path), key=lambda row: row[:2]):
            while store in writing and (some := [row for _, _, row in islice(rows, _ROWS_AT_ONCE)]):
                _insert(writing[store], databases[store].tables.tables[name], some)
                counts[name] += len(some)
        return counts


def _databases(opened: ExitStack, home: Home, log: Any, fabric: Any) -> dict[str, Database]:
    profiles = opened.enter_context(closing(ProfileStore(home.profiles)))
    return {"events": log.database, "fabric": fabric.database, "profiles": profiles.database}


def _has_rows(connection: Connection, tables: Iterable[Table]) -> bool:
    return any(connection.execute(select(table).limit(1)).first() for table in tables)


def _write(path: Path, databases: Mapping[str, Database], views: Mapping[str, Connection]) -> Counter[str]:
    counts, digest = Counter[str](), hashlib.sha256()
    draft = path.with_name(f".export-{os.getpid()}.part")
    try:
        draft.touch(mode=0o600)
        with draft.open("wb") as raw:
            with gzip.GzipFile(filename="", fileobj=raw, mode="wb", compresslevel=3) as file:

                def write(value: object) -> None:
                    line = json.dumps(value, default=lambda data: base64.b64encode(data).decode()).encode() + b"\n"
                    digest.update(line)
                    file.write(line)

                write(
                    {
                        "format": FORMAT,
                        "version": VERSION,
                        "schemas": {name: each.version for name, each in databases.items()},
                    }
                )
                for name, database in databases.items():
                    for table in (each for each in database.tables.sorted_tables if each.name != "snapshots"):
                        for row in _all_rows(views[name], table):
                            write([name, table.name, row])
                            counts[table.name] += 1
                write({"sha256": digest.hexdigest()})
            raw.flush()
            os.fsync(raw.fileno())
        draft.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)  # Without this, a power cut could undo the rename.
        os.close(folder)
    except OSError as error:
        raise InvalidRequest(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
    return counts


def _all_rows(connection: Connection, table: Table) -> Iterator[dict[str, Any]]:
    """Yield a table's rows. Tables with a one-column key, which include the large ones, are read a page at a time."""
    keys = list(table.primary_key)
    query = select(table).order_by(*keys)
    if len(keys) != 1:
        yield from map(dict, connection.execute(query).mappings())
        return
    page = connection.execute(query.limit(_ROWS_AT_ONCE)).mappings().all()
    while page:
        yield from map(dict, page)
        page = connection.execute(query.where(keys[0] > page[-1][keys[0].name]).limit(_ROWS_AT_ONCE)).mappings().all()


def _insert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    for column in (each for each in table.columns if isinstance(each.type, LargeBinary)):
        for row in rows:
            row[column.name] = base64.b64decode(row[column.name])
    if table.name in _CACHES:
        (key,) = table.primary_key
        connection.execute(table.delete().where(key.in_([row[key.name] for row in rows])))
    connection.execute(table.insert(), rows)


def _lines(path: Path) -> Iterator[bytes]:
    """Yield the archive's lines, whether or not it is still gzipped. Browsers may unpack a download."""
    try:
        with path.open("rb") as raw:
            yield from gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise _damaged(path) from None
    except OSError as error:
        raise InvalidRequest(f"{path}: cannot be read: {error.strerror}.") from None


def _header(path: Path) -> dict[str, Any]:
    first = next(_lines(path), b"")
    if not first.startswith(json.dumps({"format": FORMAT})[:-1].encode()):
        raise InvalidRequest(f"{path} is not from `slicewright log export`.")
    try:
        header: dict[str, Any] = json.loads(first)
        is_newer = header["version"] > VERSION
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None
    if is_newer:
        raise StorageError(f"{path} is from a newer release. Upgrade slicewright.")
    digest, last = hashlib.sha256(), b""
    for line in _lines(path):
        digest.update(last)
        last = line.rstrip(b"\r\n") + b"\n"
    if last.strip() != json.dumps({"sha256": digest.hexdigest()}).encode():
        raise _damaged(path)
    return header


def _rows(path: Path) -> Iterator[Row]:
    return (tuple(json.loads(line)) for line in _lines(path) if line.startswith(b"["))


def _damaged(path: Path) -> InvalidRequest:
    return InvalidRequest(f"{path} is damaged or cut short, so nothing was imported. Copy it again.")
