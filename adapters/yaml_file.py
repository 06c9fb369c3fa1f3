"""Reading a YAML or JSON file as people save it, keeping line numbers for errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml

from ..domain.errors import InvalidRequest
from ..domain.text import quoted
from .text_file import read_text, without_json_tabs

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
"""With every alias expanded."""
MAX_DEPTH = 50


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
    try:
        loader: Any = yaml.SafeLoader(text)
        while loader.check_node():
            root: yaml.Node = loader.get_node()
            _check(path, root, depth=0, sizes={})
            if (value := loader.construct_document(root)) is not None:
                documents.append(Document(path, value, root))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InvalidRequest(f"{path}:{line}: this is not valid YAML: {error.problem}.{advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidRequest(f"{path}: this is not valid YAML: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise InvalidRequest(f"{path}: values are nested more than {MAX_DEPTH} deep.") from None
    return documents


def _entries(node: yaml.Node) -> list[tuple[yaml.Node | None, yaml.Node]]:
    if isinstance(node, yaml.SequenceNode):
        return [(None, item) for item in cast(list[yaml.Node], node.value)]
    return node.value if isinstance(node, yaml.MappingNode) else []


def _line(node: yaml.Node) -> int:
    return cast(Any, node).start_mark.line + 1


def _check(path: Path, node: yaml.Node, depth: int, sizes: dict[int, int]) -> int:
    """Refuse what would blow up or be silently dropped. Return the number of values, aliases expanded."""
    if id(node) in sizes:
        return sizes[id(node)]
    if depth > MAX_DEPTH:
        raise InvalidRequest(f"{path}:{_line(node)}: values are nested more than {MAX_DEPTH} deep.")
    if isinstance(node, yaml.ScalarNode) and node.tag.endswith((":int", ":float")) and ":" in node.value:
        node.tag = "tag:yaml.org,2002:str"  # YAML 1.1 would read 1:30 as 90.
    size, keys = 1, set[str]()
    for key, value in _entries(node):
        if isinstance(key, yaml.ScalarNode):
            if key.value in keys and key.value != "<<":
                raise InvalidRequest(f"{path}:{_line(key)}: {quoted(key.value)} is given twice. Keep one.")
            keys.add(key.value)
        size += sum(_check(path, child, depth + 1, sizes) for child in (key, value) if child is not None)
    if size > MAX_VALUES:
        raise InvalidRequest(f"{path}:{_line(node)}: holds more than {MAX_VALUES:,} values once aliases are expanded.")
    sizes[id(node)] = size
    return size
