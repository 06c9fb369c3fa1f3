"""Withdrawing queued requests whose time is up. Only the earliest deadline is ever looked at."""

from datetime import datetime

from ...core.errors import DoesNotFit, Failure
from ...model.fleet import Fleet
from ...model.slices import events
from ...model.slices.spec import ChangeKind
from ...model.slices.state import QueueDeadline
from ...model.transaction import Transaction
from ...model.waiting import WaitingFor
from ..controller import Controller
from . import transitions


def set_queue_timeout(transaction: Transaction, name: str, request_position: int, seconds: float) -> None:
    """Log the timeout of a request that has begun or joined a creation.

    One that was placed at once needs it too, since a setback can send it to the queue.
    """
    slice_ = transaction.fleet.slices.get(name)
    is_refused = isinstance(transaction.records[-1].event, events.RequestRefused)
    if slice_ and slice_.change_kind is ChangeKind.CREATE and not is_refused:
        transaction.emit(events.QueueTimeoutSet(name, request_position, seconds))


def _next_due_at(fleet: Fleet) -> datetime | None:
    return fleet.index.deadlines[0].due_at if fleet.index.deadlines else None


def _withdraw_overdue(transaction: Transaction) -> None:
    while (due_at := _next_due_at(transaction.fleet)) and due_at <= transaction.now:
        _withdraw(transaction, transaction.fleet.index.deadlines[0])


def _withdraw(transaction: Transaction, deadline: QueueDeadline) -> None:
    """A request that only joined the creation fails alone, and leaves the slice to the request that began it."""
    slice_, name = transaction.slice(deadline.slice_name), deadline.slice_name
    error = DoesNotFit(
        f"{name} got no hardware within its queue timeout of {deadline.timeout_seconds:,.10g} s, so the request was "
        f"withdrawn.{f' It was {slice_.reason}' if slice_.blocked else ''}",
        (slice_.blocked or WaitingFor.CAPACITY).value,
    )
    transaction.emit(events.QueueTimeoutPassed(name, deadline.request_position, Failure.of(error)))
    if deadline.request_position == slice_.created_position:
        transitions.abandon(transaction, name, error)


QUEUE_TIMEOUTS = Controller(_withdraw_overdue, _next_due_at)
