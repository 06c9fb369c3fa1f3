"""Logging the start and the end of a batch of profiles. Neither needs a decision."""

from datetime import datetime, timedelta

from pydantic import Field

from ..core.events import Record
from ..core.inputs import Request
from ..model.fleet import Fleet
from ..model.profiles.events import AnalysisEnded, AnalysisRequested
from ..model.transaction import Transaction
from .controller import Controller, PendingWork
from .requests import RequestHandler


class BatchEntry(Request):
    event: AnalysisRequested | AnalysisEnded
    cause: int | None = None


class CloseRequest(Request):
    batch: str = Field(pattern=r"^batch-[0-9a-f]{12}$")


def _log_entry(transaction: Transaction, entry: BatchEntry, request_id: str) -> None:
    transaction.emit(entry.event, cause=entry.cause, request_id=request_id)


def _matches(record: Record, entry: BatchEntry, fleet: Fleet) -> bool:
    """A batch that is run twice may end differently, and then its first outcome stands."""
    logged = record.event
    return logged == entry.event or (isinstance(logged, AnalysisEnded) and isinstance(entry.event, AnalysisEnded))


def _open_batches(fleet: Fleet, now: datetime, grace: timedelta) -> list[PendingWork]:
    return [
        PendingWork(
            workflow_id=f"profiles/{name}/close",
            workflow="CloseBatch",
            argument={"batch": name},
            summary=f"Close {name}, whose workflow is gone",
            position=batch.position,
            driver=batch.driver,
            needs_waking=False,
            may_be_quiet=True,
        )
        for name, batch in fleet.batches.items()
    ]


BATCHES = Controller(lambda transaction: None, pending_work=_open_batches)
LOG_BATCH = RequestHandler(_log_entry, _matches)
