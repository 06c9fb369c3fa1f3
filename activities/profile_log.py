"""The two steps of a batch of profiles that write to the log."""

import asyncio

from temporalio import activity

from ..domain.controllers.profiles import LOG_BATCH, BatchEntry
from ..domain.model.profiles.events import AnalysisEnded, AnalysisRequested, BatchOutcome
from .log_writer import LogWriter


class ProfileLog:
    def __init__(self, writer: LogWriter) -> None:
        self._writer = writer

    @activity.defn(name="log_batch")
    async def log_batch(self, request_id: str, asked: AnalysisRequested) -> None:
        await self._writer.submit(LOG_BATCH, BatchEntry(request_id=request_id, event=asked))

    @activity.defn(name="log_batch_outcome")
    async def log_batch_outcome(self, outcome: BatchOutcome) -> BatchOutcome:
        """Return the outcome that the log has, which is an earlier one if the request was sent twice."""
        asked = await asyncio.to_thread(self._writer.journal.store.find_last, outcome.batch, kind=AnalysisRequested)
        ended = AnalysisEnded(outcome.batch, outcome)
        entry = BatchEntry(request_id=f"{outcome.batch}/ended", event=ended, cause=asked.position if asked else None)
        logged = (await self._writer.submit(LOG_BATCH, entry)).event
        assert isinstance(logged, AnalysisEnded)
        return logged.outcome
