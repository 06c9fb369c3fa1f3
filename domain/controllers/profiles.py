"""Logging the start and the end of a batch of profiles. Neither needs a decision."""

from ..core.events import Event
from ..core.inputs import Request
from ..model.fleet import Fleet
from ..model.profiles.events import AnalysisEnded, AnalysisRequested
from ..model.transaction import Transaction
from .requests import RequestHandler


class BatchEntry(Request):
    event: AnalysisRequested | AnalysisEnded
    cause: int | None = None


def _log_entry(transaction: Transaction, entry: BatchEntry, request_id: str) -> None:
    transaction.emit(entry.event, cause=entry.cause, request_id=request_id)


def _matches(logged: Event, entry: BatchEntry, fleet: Fleet) -> bool:
    """A batch that is run twice may end differently, and then its first outcome stands."""
    return logged == entry.event or (isinstance(logged, AnalysisEnded) and isinstance(entry.event, AnalysisEnded))


LOG_BATCH = RequestHandler(_log_entry, _matches)
