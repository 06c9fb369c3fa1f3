"""Options that the commands for analysis share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..domain.core.errors import InvalidRequest
from ..domain.core.text import quoted

CsvOption = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write the table as CSV.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write a report with charts.")]


def check_outputs(*paths: Path | None) -> None:
    from ..adapters.reports.files import check_output

    given = [path for path in paths if path]
    for path in given:
        check_output(path)
    if len({path.resolve() for path in given}) < len(given):
        raise InvalidRequest("Two outputs name the same file. Give each its own.")


def read_numbers(option: str, pairs: Sequence[str] | None) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        try:
            numbers[name.strip().lower().replace("-", "_")] = float(value)
        except ValueError:
            raise InvalidRequest(f"{option} {quoted(pair)}: write it as NAME=NUMBER.") from None
    return numbers
