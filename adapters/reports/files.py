"""Writing reports atomically, with users' text escaped so that it never runs as markup or as a formula."""

import csv
import os
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ...domain.core.errors import InvalidRequest

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")
# A spreadsheet set to another locale begins a cell after a semicolon or a tab too.
_FORMULA = re.compile(r"(^|[;\t\r\n])([\s\"]*+)([=+\-@\uff1d\uff0b\uff0d\uff20])?")


def check_output(path: Path) -> None:
    """Refuse a path that no report should be written to. Call this before the work, so that none is wasted."""
    if re.search(r"\.(pb|gz|riegeli|ya?ml|db)$", path.name, re.IGNORECASE):
        raise InvalidRequest(f"{path} looks like an input, so no report is written over it. Name another file.")
    if os.path.isdir(path):  # noqa: PTH112  Unlike Path's, this raises nothing for a name that is too long.
        raise InvalidRequest(f"{path} cannot be written: it is a folder.")
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise InvalidRequest(f"{path} cannot be written: there is no folder {path.parent}.")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with _replacing(path) as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows([_as_text(cell) for cell in row] for row in rows)


def write_html(path: Path, template: str, **values: Any) -> None:
    with _replacing(path) as file:
        file.writelines(template_environment().get_template(template).generate(**values))


@cache
def template_environment(*folders: Path) -> "Environment":
    """Return a Jinja environment with the reports' templates and those in `folders`, whose pages reuse them."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["fixed"] = fixed  # pyright: ignore[reportUnknownMemberType]
    return environment


def fixed(value: float | None, places: int = 3) -> str:
    return "-" if value is None else f"{value:,.{places}f}"


def _as_text(cell: object) -> object:
    def defused(match: re.Match[str]) -> str:
        start, blanks, sign = match.groups()
        return start + "'" + re.sub(r"[\t\r\n]", r"\g<0>'", blanks) + sign if sign else match[0]

    return _FORMULA.sub(defused, cell) if isinstance(cell, str) else cell


@contextmanager
def _replacing(path: Path) -> Generator[TextIO]:
    check_output(path)
    try:
        is_stream = path.exists() and (not path.is_file() or path.absolute().parts[1] in ("dev", "proc"))
        target = path if is_stream else path.resolve()
        draft = target if is_stream else target.with_name(f".report-{os.getpid()}.part")
        try:
            with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                yield file
            if not is_stream:
                draft.replace(target)
        finally:
            if not is_stream:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidRequest(f"{path} cannot be written: {error.strerror}.") from None
