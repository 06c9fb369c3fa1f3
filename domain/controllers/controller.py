"""What every controller provides."""

from dataclasses import dataclass
from typing import Any

from ..core.events import Driver


@dataclass(frozen=True, slots=True)
class PendingWork:
    """Work that may have no workflow, and the one to start if so."""

    workflow_id: str
    workflow: str
    argument: dict[str, Any]
    summary: str
    position: int
    """Of the last progress."""
    driver: Driver | None
    needs_waking: bool
    """No workflow is known to have seen what is needed."""
    generation: int = 0
    slice: str | None = None
