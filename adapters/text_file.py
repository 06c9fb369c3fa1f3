"""Reading a text file in whichever encoding an editor or a shell saved it."""

import codecs
import json
from contextlib import suppress
from pathlib import Path

from ..domain.core.errors import InvalidRequest, suggestion

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InvalidRequest(f"{path}: cannot be read: {error.strerror}.{_neighbour(path, error)}") from None
    return decode(data, str(path), max_bytes)


def _neighbour(path: Path, error: OSError) -> str:
    with suppress(OSError):
        if isinstance(error, FileNotFoundError):
            return suggestion(path.name, (each.name for each in path.parent.iterdir() if each.name != path.name))
    return ""


def decode(data: bytes, path: str, max_bytes: int) -> str:
    if len(data) > max_bytes:
        raise InvalidRequest(f"{path}: is larger than the limit of {max_bytes:,} bytes.")
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")  # What Windows editors call ANSI.


def without_json_tabs(text: str) -> str:
    """JSON may be indented with tabs, and YAML may not."""
    if "\t" in text:
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return text.replace("\t", " ")
    return text
