"""The frame around every decision."""

from collections.abc import Callable, Sequence
from datetime import datetime

from ..hardware.reports import HealthReport
from ..model.fleet import Fleet
from ..model.transaction import Transaction
from .compute.controller import next_group_deadline, reconcile_groups
from .kubernetes.lifecycle import reconcile_workloads
from .maintenance import reconcile_windows
from .slices.damage import reconcile_pinned_slices, record_health
from .slices.scheduler import reconcile_queue

Decider = Callable[[Transaction], None]


def decide(transaction: Transaction, decider: Decider | None = None, reports: Sequence[HealthReport] = ()) -> None:
    """Bring health and time up to date, decide, and hand out whatever that freed.

    It is all one append, so no request is judged on stale health or gets in ahead of a waiting repair.
    """
    record_health(transaction, reports)
    reconcile(transaction)
    if decider is not None:
        settled_at = transaction.fleet.position
        decider(transaction)
        if transaction.fleet.position != settled_at:
            reconcile(transaction)


def reconcile(transaction: Transaction) -> None:
    position = None
    while position != transaction.fleet.position:
        position = transaction.fleet.position
        reconcile_windows(transaction)
        reconcile_pinned_slices(transaction)
    reconcile_queue(transaction)
    reconcile_groups(transaction)
    reconcile_workloads(transaction)


def next_due_at(fleet: Fleet) -> datetime | None:
    """When the clock alone next gives the fleet something to decide."""
    return min(filter(None, (fleet.hardware.next_due_at(), next_group_deadline(fleet))), default=None)
