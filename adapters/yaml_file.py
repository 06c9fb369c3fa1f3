"""Reading a YAML or JSON file as people save it, keeping line numbers for errors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml

from ..domain.core.errors import InvalidRequest
from ..domain.core.text import quoted
from .text_file import read_text, without_json_tabs

MAX_BYTES = 1_000_000


class Limits(NamedTuple):
    depth: int
    values: int
    """In one file, with every alias expanded."""

    def __str__(self) -> str:
        return (
            f"The file is beyond the limits: {self.depth} levels of nesting, "
            f"and {self.values:,} values with aliases expanded."
        )

    def check(self, text: str, loader: Any, error_at: Callable[[int, str], InvalidRequest]) -> None:
        """On the parser's events, before anything is built or expanded."""
        total, sizes = 0, dict[str, int]()
        open_: list[tuple[str | None, int]] = []
        max_depth, max_values = self
        events: Iterator[Any] = cast(Any, yaml).parse(text, loader)
        for event in events:
            if isinstance(event, yaml.AliasEvent):
                if any(anchor == event.anchor for anchor, _ in open_):
                    raise error_at(_line(event), "An alias refers to the value that holds it.")
                total += sizes.get(event.anchor or "", 1)
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = open_.pop()
                sizes[anchor or ""] = total - start
            else:
                if isinstance(event, yaml.CollectionStartEvent):
                    open_.append((event.anchor, total))
                total += 1
            if len(open_) > max_depth or total > max_values:
                raise error_at(_line(event), str(self))


LIMITS = Limits(depth=50, values=100_000)


@dataclass(frozen=True, slots=True)
class Document:
    path: Path
    value: Any
    root: yaml.Node

    def error(self, where: Sequence[str | int], message: str) -> InvalidRequest:
        """An error at the line of the deepest value that these keys and indexes lead to."""
        node, line = self.root, _line(self.root)
        for step in where:
            found = [(key, value) for key, value in _entries(node) if key is not None and key.value == str(step)]
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(_entries(node)):
                node = _entries(node)[step][1]
                line = _line(node)
            elif found:
                line, node = _line(found[0][0]), found[0][1]
        return InvalidRequest(f"{self.path}:{line}: {message}")


def read_documents(path: Path) -> list[Document]:
    """The file's documents, without the empty ones."""
    text = without_json_tabs(read_text(path, MAX_BYTES))
    documents: list[Document] = []

    def error_at(line: int, message: str) -> InvalidRequest:
        return InvalidRequest(f"{path}:{line}: {message}")

    try:
        LIMITS.check(text, yaml.SafeLoader, error_at)
        loader: Any = yaml.SafeLoader(text)
        while loader.check_node():
            root: yaml.Node = loader.get_node()
            _keep_as_written(root, error_at)
            if (value := loader.construct_document(root)) is not None:
                documents.append(Document(path, value, root))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise error_at(line, f"this is not valid YAML: {error.problem}.{advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidRequest(f"{path}: this is not valid YAML: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise InvalidRequest(f"{path}: {LIMITS}") from None
    return documents


def _entries(node: yaml.Node) -> list[tuple[yaml.Node | None, yaml.Node]]:
    if isinstance(node, yaml.SequenceNode):
        return [(None, item) for item in cast(list[yaml.Node], node.value)]
    return node.value if isinstance(node, yaml.MappingNode) else []


def _line(node: yaml.Node | yaml.Event) -> int:
    return cast(Any, node).start_mark.line + 1


def _keep_as_written(node: yaml.Node, error_at: Callable[[int, str], InvalidRequest]) -> None:
    """YAML 1.1 would read 1:30 as 90, and silently drop the first of two equal keys."""
    if isinstance(node, yaml.ScalarNode) and node.tag.endswith((":int", ":float")) and ":" in node.value:
        node.tag = "tag:yaml.org,2002:str"
    keys: set[str] = set()
    for key, value in _entries(node):
        if isinstance(key, yaml.ScalarNode):
            if key.value in keys and key.value != "<<":
                raise error_at(_line(key), f"{quoted(key.value)} is given twice. Keep one.")
            keys.add(key.value)
        for child in filter(None, (key, value)):
            _keep_as_written(child, error_at)
