"""The pytest plugin. Every pytest run imports this, so nothing heavy is imported until a test asks for a stack."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..client import Client

__all__ = ["Stack"]


@dataclass(frozen=True)
class Stack:
    """What the `slicewright_stack` fixture gives."""

    client: "Client"
    home: Path
    http: str
    """The URL of the Compute Engine API and the console."""
    temporal: str
    """HOST:PORT."""
    ui: str
    """The URL of Temporal's web UI."""
