"""Reading the fields of a manifest. Values come from their text, so YAML's guesses at types cannot change them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal
from typing import Any

import yaml

from ...domain.core.errors import InvalidRequest, closest, suggestion
from ...domain.core.text import quoted
from ...domain.model.kubernetes.nodes import UNIT

_PLACEHOLDER = re.compile(r"\$\{(\w+)(?::?-([^}]*))?\}|\$([A-Z][A-Z0-9_]*)|<([A-Z][A-Z0-9_]*)>|\b([A-Z][A-Z0-9_]+)\b")
_UNFILLED = re.compile(r"\$\{?\w|\{\{|<[-\w ]+>|\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b|^[A-Z]{3,}$")
_QUANTITY = re.compile(
    r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE]([-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE])?)"
)
_SCALES = {letter: Decimal(1000) ** power for letter, power in zip("num_kMGTPE", range(-3, 7), strict=True)}
_SCALES.update({f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", start=1)})


@dataclass(slots=True)
class Source:
    name: str
    stem: str
    lines: list[str]
    values: Mapping[str, str]
    """The values that `--set` gives to placeholders."""
    warnings: list[str] = field(default_factory=list[str])
    misspellings: list[str] = field(default_factory=list[str])
    """An error repeats these warnings, since a misspelt key may well be its cause."""


@dataclass(frozen=True, slots=True)
class Field:
    """A missing field is a `Field` too, which is empty and has the line of the nearest one that exists."""

    source: Source
    node: yaml.Node | None
    line: int
    name: str

    def __bool__(self) -> bool:
        return self.node is not None and not self.node.tag.endswith(":null")

    def __getitem__(self, key: str) -> "Field":
        entries = self.entries()
        if key in entries:
            return entries[key]
        for name, other in entries.items():
            if _is_misspelling(name, key):
                warning = f"{self.source.name}:{other.line}: {quoted(name)} is not read. Did you mean {key}?"
                if warning not in self.source.misspellings:
                    self.source.misspellings.append(warning)
                    self.source.warnings.append(warning)
        return Field(self.source, None, self.line, key)

    def at(self, path: str) -> "Field":
        found = self
        for key in path.split("."):
            found = found[key]
        return found

    def entries(self) -> dict[str, "Field"]:
        if not self:
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.wrong("a mapping of keys to values")
        merged: dict[str, Field] = {}
        own: dict[str, Field] = {}
        for key, value in self.node.value:
            child = Field(self.source, value, key.start_mark.line + 1, str(key.value))
            if key.tag.endswith(":merge"):
                for other in child.items() if isinstance(value, yaml.SequenceNode) else [child]:
                    merged = other.entries() | merged
            else:
                if child.name in own:
                    child.warn(f"{quoted(child.name)} is given twice, and only the last counts.")
                own[child.name] = child
        return merged | own

    def items(self) -> list["Field"]:
        if not self:
            return []
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.wrong("a list")
        nodes: list[Any] = self.node.value
        return list(filter(None, (Field(self.source, node, node.start_mark.line + 1, self.name) for node in nodes)))

    def text(self, default: str = "") -> str:
        if not self:
            return default
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.wrong("a single value")

        def fill(match: re.Match[str]) -> str:
            name = match[1] or match[3] or match[4] or match[5]
            return self.source.values.get(name, match[0] if match[2] is None else match[2])

        return _PLACEHOLDER.sub(fill, self.node.value).strip()

    def required(self) -> str:
        if not self.text() or self.is_unfilled:
            raise self.wrong("a value") if self else self.error(f"{self.name} is missing. Add it.")
        return self.text()

    def texts(self) -> dict[str, str]:
        return {key: value.text() for key, value in self.entries().items() if value}

    @property
    def is_unfilled(self) -> bool:
        if isinstance(self.node, yaml.MappingNode):  # An unquoted {{ NAME }} is a mapping to YAML.
            return any(isinstance(key, yaml.MappingNode) for key, _ in self.node.value)
        return isinstance(self.node, yaml.ScalarNode) and _UNFILLED.search(self.text()) is not None

    def integer(self, default: int, least: int = 0, most: int = 2**31 - 1) -> int:
        if not self:
            return default
        number = re.fullmatch(r"([-+]?[0-9]{1,18})(\.0*)?", self.text())
        if number is None or not least <= int(number[1]) <= most:
            raise self.wrong(f"a whole number from {least:,} to {most:,}")
        return int(number[1])

    def flag(self) -> bool:
        return self.text().lower() in ("true", "yes", "on")

    def choice(self, *choices: str) -> Any:
        """Return the value, which must be one of `choices`. The first choice is the default."""
        if self.text(choices[0]) not in choices:
            raise self.wrong(f"one of {', '.join(filter(None, choices))}", suggestion(self.text(), choices))
        return self.text(choices[0])

    def quantity(self) -> int:
        parts = _QUANTITY.fullmatch(self.text("0"))
        if parts is None:
            raise self.wrong("a quantity, such as 4, 500m, 16Gi or 200G")
        scale = Decimal(10) ** int(parts[2]) if parts[2] else _SCALES[parts[3] or "_"]
        return int((Decimal(parts[1]) * scale * UNIT).to_integral_value(ROUND_CEILING))

    def wrong(self, expected: str, hint: str = "") -> InvalidRequest:
        if self.is_unfilled:
            names = _PLACEHOLDER.search(self.text()) if isinstance(self.node, yaml.ScalarNode) else None
            name = names and (names[1] or names[3] or names[4] or names[5])
            return self.error(
                f"{self.name} is an unfilled placeholder. Fill it in{f', or give --set {name}=VALUE' if name else ''}."
            )
        given = f", not {quoted(self.text())}" if isinstance(self.node, yaml.ScalarNode) else ""
        return self.error(f"{self.name} must be {expected}{given}.{hint}")

    def error(self, message: str) -> InvalidRequest:
        return error_at(self.source, self.line, message)

    def warn(self, message: str) -> None:
        self.source.warnings.append(f"{self.source.name}:{self.line}: {message}")

    def warn_unhonoured(self, *paths: str) -> None:
        for path in paths:
            if (found := self.at(path)) and found.node and found.node.value not in ([], "", "false"):
                found.warn(f"{path} is not honoured here, so a real cluster may decide otherwise.")


def _is_misspelling(name: str, key: str) -> bool:
    """Say whether a manifest's key `name` was meant to be `key`.

    Manifests have many valid keys that nothing here reads. Among those, short keys and keys that differ in a digit are
    often one letter apart, so neither counts as a misspelling.
    """
    if len(key) < 7 or not closest(name, [key], one_slip=True):
        return False
    return name.lower() == key.lower() or re.sub("[0-9]", "0", name) != re.sub("[0-9]", "0", key)


def error_at(source: Source, line: int, message: str) -> InvalidRequest:
    shown = source.lines[line - 1].rstrip()[:160] if 0 < line <= len(source.lines) else ""
    return InvalidRequest(
        "\n".join([f"{source.name}:{line}: {message}", f"{line:>6} | {shown}", *source.misspellings[-3:]])
    )
