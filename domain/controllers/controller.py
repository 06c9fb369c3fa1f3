"""What every controller provides. `decide.py` has the ordered list of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from ..core.events import Driver, Event
from ..model.fleet import Fleet
from ..model.transaction import Transaction


@dataclass(frozen=True, slots=True)
class PendingWork:
    """Work that may have lost its workflow, or never had one, with the workflow to start if so."""

    workflow_id: str
    workflow: str
    argument: dict[str, Any]
    summary: str
    position: int
    """The work last made progress at this position."""
    driver: Driver | None
    needs_waking: bool
    """This is true when no workflow is known to have seen the latest desired state."""
    generation: int = 0
    slice: str | None = None
    may_be_quiet: bool = False
    """This is true for work that logs nothing until it ends, so that its silence is no sign of a stall."""
    is_repair: bool = False
    """A repair's workflow is started before the others, and at a higher priority."""


class Wakeup(NamedTuple):
    workflow: Driver
    generation: int = 0
    """A workflow that is at work on an older generation of its slice stops that work."""


@dataclass(frozen=True, slots=True)
class Controller:
    reconcile: Callable[[Transaction], None]
    """This emits whatever the present state calls for. It runs in every decision."""
    next_due_at: Callable[[Fleet], datetime | None] = lambda fleet: None
    """This says when the clock alone next gives `reconcile` something to do."""
    pending_work: Callable[[Fleet, datetime, timedelta], Iterable[PendingWork]] = lambda fleet, now, grace: ()
    """This lists the work whose driver has not seen it, or has been quiet for longer than the grace."""
    wakeups: Callable[[Fleet, Fleet, Event], Iterable[Wakeup]] = lambda before, after, event: ()
    """Given the fleet before and after an append, this lists the waiting workflows that one of its events concerns."""
