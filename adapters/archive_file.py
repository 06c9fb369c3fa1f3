"""The format of an export, and the limits on one.

It is gzipped JSON lines: a header, a line for each row, and a last line with the SHA-256 of all before it.
"""

import base64
import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from ..domain.core.errors import InvalidRequest, StorageError

FORMAT, VERSION = "slicewright-fleet", 1
MAX_HEADER_BYTES = 4_096
MAX_LINE_BYTES = 32 * 2**20
FREE_BYTES, MAX_EXPANSION = 32 * 2**20, 100
"""A file may unpack to `FREE_BYTES`, plus this many times its size. So its size bounds the work of reading it."""
LEAST_LINE_BYTES = 1_024
"""A shorter line counts as this long, since storing a row costs more than reading its bytes."""

Row = tuple[str, str, Mapping[str, Any]]
"""A row names its store and its table, and then gives its values."""


class Damaged(Exception):
    """The file is an export, but cannot be imported. The message is a clause that says why."""


class Line(NamedTuple):
    """A row whose values are still JSON, since only its table can say what they should be."""

    number: int
    store: str
    table: str
    values: msgspec.Raw


class _Header(msgspec.Struct):
    version: int
    schemas: dict[str, Annotated[int, msgspec.Meta(ge=1)]] = {}


_HEADER = msgspec.json.Decoder(_Header)
_ROW = msgspec.json.Decoder(tuple[str, str, msgspec.Raw])


def write_archive(path: Path, schemas: Mapping[str, int], rows: Callable[[], Iterable[Row]]) -> None:
    """Write and sync the file. If the rows compress better than a reader allows, they are stored uncompressed."""
    for level in (3, 0):
        digest = hashlib.sha256()
        with path.open("wb") as raw:
            with gzip.GzipFile(filename="", fileobj=raw, mode="wb", compresslevel=level) as file:
                digest.update(line := _encode({"format": FORMAT, "version": VERSION, "schemas": schemas}))
                file.write(line)
                unpacked = _counted_size(line)
                for row in rows():
                    digest.update(line := _encode(row))
                    file.write(line)
                    unpacked += _counted_size(line)
                file.write(line := _encode({"sha256": digest.hexdigest()}))
                unpacked += _counted_size(line)
            raw.flush()
            os.fsync(raw.fileno())
            if unpacked <= _most_unpacked(raw.tell()):
                return


def read_archive(path: Path) -> tuple[dict[str, int], Iterator[Line]]:
    """Return the version of each store, and the rows. The checksum is known to hold only once the rows have ended."""
    lines = _lines(path)
    first = next(lines, b"")
    if not first.startswith(json.dumps({"format": FORMAT})[:-1].encode()):
        raise InvalidRequest(f"{path} is not from `slicewright log export`.")
    if len(first) > MAX_HEADER_BYTES:
        raise Damaged(f"its header is longer than the limit of {MAX_HEADER_BYTES:,} bytes")
    header = decode(_HEADER, first, 1)
    if header.version > VERSION:
        raise StorageError(f"{path} is from a newer release. Upgrade slicewright.")
    return header.schemas, _rows(first, lines)


def decode(decoder: "msgspec.json.Decoder[Any]", text: bytes | msgspec.Raw, number: int) -> Any:
    try:
        return decoder.decode(text)
    except RecursionError:
        raise Damaged(f"line {number:,} is nested too deeply") from None
    except ValueError as error:
        raise Damaged(f"line {number:,} is damaged or cut short ({error!s:.200})") from None


def _rows(header: bytes, lines: Iterator[bytes]) -> Iterator[Line]:
    digest = hashlib.sha256(header)
    for number, line in enumerate(lines, 2):
        if line.startswith(b'{"sha256"'):
            if line != _encode({"sha256": digest.hexdigest()}):
                raise Damaged("it is damaged, since its checksum does not match")
            if next(lines, None) is not None:
                raise Damaged(f"it goes on after its checksum on line {number:,}")
            return
        digest.update(line)
        yield Line(number, *decode(_ROW, line, number))
    raise Damaged("it is cut short")


def _lines(path: Path) -> Generator[bytes]:
    """Yield the lines, whether or not they are still gzipped or have Unix endings. Browsers may unpack a download."""
    try:
        with path.open("rb") as raw:
            is_packed = raw.peek(2)[:2] == b"\x1f\x8b"
            file = gzip.GzipFile(fileobj=raw) if is_packed else raw
            most, unpacked, number = _most_unpacked(os.fstat(raw.fileno()).st_size), 0, 1
            # The header's own limit is checked by the caller, which first looks at whether this is an export at all.
            line = file.readline(MAX_HEADER_BYTES + 1)
            while line:
                unpacked += _counted_size(line)
                line = line.removesuffix(b"\n").removesuffix(b"\r") + b"\n"
                if len(line) > MAX_LINE_BYTES:
                    raise Damaged(f"line {number:,} is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
                if is_packed and unpacked > most:
                    raise Damaged(
                        f"it unpacks to more than the limit of {FREE_BYTES >> 20} MiB plus {MAX_EXPANSION} times "
                        f"its size, with each line counted as at least {LEAST_LINE_BYTES:,} bytes "
                        "(if you trust it, gunzip it first)"
                    )
                yield line
                line, number = file.readline(MAX_LINE_BYTES + 2), number + 1
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Damaged("it is damaged or cut short") from None
    except OSError as error:
        raise InvalidRequest(f"{path}: cannot be read: {error.strerror}.") from None


def _encode(value: object) -> bytes:
    return json.dumps(value, default=lambda data: base64.b64encode(data).decode()).encode() + b"\n"


def _counted_size(line: bytes) -> int:
    return max(len(line), LEAST_LINE_BYTES)


def _most_unpacked(size: int) -> int:
    return FREE_BYTES + MAX_EXPANSION * size
