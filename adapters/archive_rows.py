"""An export's rows, into stores of the versions that wrote them, and from there to the present versions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import groupby
from typing import Annotated, Any

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table, select
from sqlalchemy.exc import IntegrityError

from ..domain.core.text import quoted
from .archive_file import Damaged, Line, decode
from .first_tables import FIRST_TABLES
from .sql import Database

_ROWS_AT_ONCE = 2_000
_BYTES_AT_ONCE = 8 * 2**20

Values = Mapping[str, Any]


def load(databases: Mapping[str, Database], versions: Mapping[str, int], lines: Iterable[Line]) -> None:
    """Replace all that the stores hold. The migrations that upgrade a home are the ones that upgrade these rows."""
    with ExitStack() as opened:
        stores = {
            name: opened.enter_context(database.rebuilding(FIRST_TABLES[name], versions[name]))
            for name, database in databases.items()
        }
        for (store, name), group in groupby(lines, key=lambda line: (line.store, line.table)):
            if store not in stores or name not in stores[store].tables:
                raise Damaged(f"it has rows of {quoted(f'{store}.{name}')}, which is not a table")
            connection, table = stores[store].connection, stores[store].tables[name]
            if connection.execute(select(table).limit(1)).first():
                raise Damaged(f"the rows of {name} are not all together")
            decoder = _decoder(table)
            rows = (msgspec.structs.asdict(decode(decoder, line.values, line.number)) for line in group)
            try:
                for batch in batches(rows):
                    connection.execute(table.insert(), batch)
            except IntegrityError as error:
                raise Damaged(f"two rows of {name} have the same key ({error.orig})") from None


def rows_of(connection: Connection, table: Table) -> Iterator[Values]:
    """Yield a table's rows in the order of its key, with few of them in memory at once."""
    keys = list(table.primary_key)
    query = select(table).order_by(*keys)
    # SQLite streams any result. PostgreSQL sends it whole, so its large tables, which have one key, go by pages.
    if connection.dialect.name == "sqlite" or len(keys) != 1:
        yield from map(dict, connection.execute(query).mappings())
        return
    page = connection.execute(query.limit(_ROWS_AT_ONCE)).mappings().all()
    while page:
        yield from map(dict, page)
        page = connection.execute(query.where(keys[0] > page[-1][keys[0].name]).limit(_ROWS_AT_ONCE)).mappings().all()


def batches(rows: Iterable[Values]) -> Iterator[list[Values]]:
    batch: list[Values] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row.values() if isinstance(value, str | bytes))
        if len(batch) == _ROWS_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _decoder(table: Table) -> "msgspec.json.Decoder[Any]":
    """Accept exactly the table's columns, each of its own type. SQLite itself would store any value in any column."""
    fields = [(str(column.name), _type_of(column)) for column in table.columns]
    return msgspec.json.Decoder(msgspec.defstruct(str(table.name), fields, forbid_unknown_fields=True))


def _type_of(column: Column[Any]) -> Any:
    kind: Any = column.type.python_type
    if kind is int:
        # SQLite's keys are 64 bits wide, although they are declared as INTEGER.
        bits = 63 if isinstance(column.type, BigInteger) or column.primary_key else 31
        kind = Annotated[int, msgspec.Meta(ge=-(2**bits), le=2**bits - 1)]
    return kind | None if column.nullable else kind
