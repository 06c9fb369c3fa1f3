"""Reading a text file in whichever encoding an editor or a shell saved it."""

from contextlib import suppress
from pathlib import Path

from ..domain.core.errors import InvalidRequest, suggestion

_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "mac-roman", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
"""The detector may choose only among these, because a free guess misreads short files.

Mac Roman is chosen only for a file with one of the five bytes that Windows-1252 lacks. It defines every byte, so a
comment in some other code page does not make the rest of its file unreadable.
"""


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
    from bytesense import from_bytes  # Commands that read no file do not pay for this import.

    if len(data) > max_bytes:
        raise InvalidRequest(f"{path}: is larger than the limit of {max_bytes:,} bytes.")
    # The hint ranks below a byte-order mark, UTF-16's zero bytes and valid UTF-8, and above any statistical guess.
    encoding = from_bytes(data, cp_isolation=_ENCODINGS, encoding_hint="cp1252").encoding
    if encoding is None:
        raise InvalidRequest(f"{path}: is not a text file, or its encoding is damaged. Save it as plain text in UTF-8.")
    return data.decode(encoding)
