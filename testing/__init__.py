"""The pytest plugin. Every pytest run imports this, so nothing heavy is imported until a test asks for a stack."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..client import Client

__all__ = ["Stack"]


@dataclass(frozen=True)
class Stack:
    """A running stack, as the `slicewright_stack` fixture gives it."""

    client: "Client"
    home: Path
    http: str
    """The Compute Engine API and the console are at this URL."""
    temporal: str
    """Temporal's server is at this HOST:PORT."""
    ui: str
    """Temporal's web UI is at this URL."""
