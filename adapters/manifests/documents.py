"""Finding manifest files, and splitting each into its Kubernetes objects."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import yaml

from ...domain.core.errors import InvalidRequest
from ..text_file import decode, read_text
from ..yaml_file import MANIFESTS, line_of, parse_nodes, split_lines
from .budget import Budget
from .fields import Field, Source, error_at

SUFFIXES = (".yaml", ".yml", ".json")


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


def open_source(path: Path, values: Mapping[str, str], budget: Budget) -> Source:
    if path.is_dir():
        raise InvalidRequest(f"{path}: is a folder with no {', '.join(SUFFIXES)} file in it.")
    limit = MANIFESTS.max_bytes
    if str(path) == "-":
        name, stem, text = "stdin", "stdin", decode(sys.stdin.buffer.read(limit + 1), "stdin", limit)
    else:
        name, stem, text = str(path), path.stem, read_text(path, limit)
    budget.bytes += len(text)
    if budget.bytes > limit:
        raise InvalidRequest(f"{name}: with this one, the files are larger than the limit of {limit:,} bytes in all.")
    return Source(name, stem, split_lines(text), values, budget)


def objects_in(source: Source) -> Iterator[Field]:
    """Return every document of the file, with each List replaced by its items."""
    roots = parse_nodes(source.lines, MANIFESTS, source.budget.totals, partial(error_at, source))
    return (found for root in roots for found in _flattened(Field(source, root, line_of(root), "A manifest")))


def _flattened(document: Field) -> Iterator[Field]:
    is_array = isinstance(document.node, yaml.SequenceNode)
    if is_array or (document["kind"].text().endswith("List") and "items" in document.entries()):
        for item in (document if is_array else document["items"]).items():
            yield from _flattened(item)
    elif document:
        yield document
