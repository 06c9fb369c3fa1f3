"""The two steps of a batch of profiles that write to the log."""

from temporalio import activity

from ..domain.core.events import Event, Record
from ..domain.model.profiles.events import AnalysisEnded, AnalysisRequested, BatchOutcome
from ..domain.model.transaction import Transaction
from .log_writer import LogWriter


class ProfileLog:
    def __init__(self, writer: LogWriter) -> None:
        self._writer = writer

    @activity.defn(name="log_batch")
    async def log_batch(self, request_id: str, asked: AnalysisRequested) -> None:
        await self._log_once(request_id, asked)

    @activity.defn(name="log_batch_outcome")
    async def log_batch_outcome(self, outcome: BatchOutcome) -> BatchOutcome:
        """Return the one that the log has, which is an earlier one if the request was sent twice."""
        logged = (await self._log_once(f"{outcome.batch}/ended", AnalysisEnded(outcome.batch, outcome))).event
        assert isinstance(logged, AnalysisEnded)
        return logged.outcome

    async def _log_once(self, request_id: str, event: Event) -> Record:
        def emit(transaction: Transaction) -> None:
            earlier = self._writer.journal.store.find_last(event.subject, kind=AnalysisRequested)
            transaction.emit(event, cause=earlier.position if earlier else None, request_id=request_id)

        def is_same(logged: Record) -> bool:
            return logged.event == event or (
                isinstance(event, AnalysisEnded) and isinstance(logged.event, AnalysisEnded)
            )

        return await self._writer.submit(request_id, emit, is_same)
