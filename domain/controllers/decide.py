"""The frame around every decision."""

from collections.abc import Callable, Sequence
from datetime import datetime

from ..hardware.reports import HealthReport
from ..model.fleet import Fleet
from ..model.transaction import Draft
from .compute.controller import advance_groups, next_group_deadline
from .kubernetes.lifecycle import advance_workloads
from .maintenance import advance_maintenance
from .slices.damage import follow_pinned_slices, record_health
from .slices.scheduler import admit_waiters

Decider = Callable[[Draft], None]


def decide(draft: Draft, decider: Decider | None = None, reports: Sequence[HealthReport] = ()) -> None:
    """Bring health and time up to date, decide, and hand out whatever that freed.

    It is all one append, so no request is judged on stale health or gets in ahead of a waiting repair.
    """
    record_health(draft, reports)
    _settle(draft)
    if decider is not None:
        settled_at = draft.fleet.position
        decider(draft)
        if draft.fleet.position != settled_at:
            _settle(draft)


def _settle(draft: Draft) -> None:
    position = None
    while position != draft.fleet.position:
        position = draft.fleet.position
        advance_maintenance(draft)
        follow_pinned_slices(draft)
    admit_waiters(draft)
    advance_groups(draft)
    advance_workloads(draft)


def next_due_at(fleet: Fleet) -> datetime | None:
    """When the clock alone next gives the fleet something to decide."""
    return min(filter(None, (fleet.hardware.next_due_at(), next_group_deadline(fleet))), default=None)
