"""From paths to the objects in them, within stated limits."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from ...domain.core.errors import InvalidRequest
from ..text_file import decode, read_text, without_json_tabs
from ..yaml_file import Limits
from .fields import Field, Source, error_at

MAX_BYTES = 32_000_000
LIMITS = Limits(depth=100, values=2_000_000)
SUFFIXES = (".yaml", ".yml", ".json")
_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def files_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        inside = (
            sorted(each for each in path.rglob("*") if each.suffix.lower() in SUFFIXES and each.is_file())
            if path.is_dir()
            else []
        )
        yield from [
            each for each in inside if not any(part.startswith(".") for part in each.relative_to(path).parts)
        ] or [path]


def open_source(path: Path, values: Mapping[str, str]) -> Source:
    if path.is_dir():
        raise InvalidRequest(f"{path}: is a folder with no {', '.join(SUFFIXES)} file in it.")
    is_stdin = str(path) == "-"
    text = decode(sys.stdin.buffer.read(MAX_BYTES + 1), "stdin", MAX_BYTES) if is_stdin else read_text(path, MAX_BYTES)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").split("\n")
    return Source("stdin" if is_stdin else str(path), "stdin" if is_stdin else path.stem, lines, values)


def objects_in(source: Source) -> list[Field]:
    """Every document, and every item of a List."""
    text = without_json_tabs("\n".join(source.lines))
    parser: Any = yaml
    try:
        LIMITS.check(text, _LOADER, partial(error_at, source))
        roots: list[Any] = list(parser.compose_all(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nest" in str(error.problem):  # libyaml's own limit, which it can meet while it reads ahead.
            raise error_at(source, line, str(LIMITS)) from None
        shown = source.lines[min(line, len(source.lines)) - 1]
        advice = "Indent with spaces, not tabs." if "\t" in shown else "Check its indentation and quotes."
        advice = (
            "If it is a template, render it first."
            if "{{" in text or "{%" in text or shown.lstrip().startswith("$")
            else advice
        )
        raise error_at(source, line, f"This is not valid YAML: {error.problem}. {advice}") from None
    except yaml.YAMLError as error:
        raise InvalidRequest(f"{source.name}: this is not a YAML or JSON file: {str(error).splitlines()[0]}.") from None
    return [
        found for root in roots for found in _flattened(Field(source, root, root.start_mark.line + 1, "A manifest"))
    ]


def _flattened(document: Field) -> Iterator[Field]:
    is_array = isinstance(document.node, yaml.SequenceNode)
    if is_array or (document["kind"].text().endswith("List") and "items" in document.entries()):
        for item in (document if is_array else document["items"]).items():
            yield from _flattened(item)
    elif document:
        yield document
