"""The steps of a batch of profiles that write to the log."""

import asyncio
from contextlib import closing

from temporalio import activity

from ..adapters.locations import Location
from ..adapters.profiles.parsing import tally
from ..adapters.profiles.results import ProfileStore
from ..domain.controllers.profiles import LOG_BATCH, BatchEntry
from ..domain.core.errors import NotFound, StorageBusy, StorageError
from ..domain.model.profiles.events import AnalysisEnded, AnalysisRequested, BatchOutcome, Tally
from .log_writer import LogWriter
from .profile_steps import LoggedOutcome
from .runs import witness


class ProfileLog:
    def __init__(self, writer: LogWriter, profiles: Location) -> None:
        self._writer = writer
        self._profiles = profiles

    @activity.defn(name="log_batch")
    async def log_batch(self, request_id: str, asked: AnalysisRequested) -> None:
        await self._writer.submit(LOG_BATCH, BatchEntry(request_id=request_id, event=asked))

    @activity.defn(name="log_batch_outcome")
    async def log_batch_outcome(self, outcome: BatchOutcome) -> LoggedOutcome:
        """Return the outcome that the log has, which is an earlier one if the request was sent twice."""
        asked = await asyncio.to_thread(self._writer.journal.store.find_last, outcome.batch, kind=AnalysisRequested)
        ended = AnalysisEnded(outcome.batch, outcome)
        entry = BatchEntry(request_id=f"{outcome.batch}/ended", event=ended, cause=asked.position if asked else None)
        logged = await self._writer.submit(LOG_BATCH, entry)
        assert isinstance(logged.event, AnalysisEnded)
        kept = logged.event.outcome
        return LoggedOutcome(
            kept.batch,
            kept.state,
            kept.files,
            kept.sessions,
            kept.findings,
            kept.reason,
            witness(logged, logged.author),
        )

    @activity.defn(name="close_batch")
    async def close_batch(self, batch: str) -> LoggedOutcome:
        if await asyncio.to_thread(self._writer.journal.store.find_last, batch, kind=AnalysisRequested) is None:
            raise NotFound(f"There is no batch {batch}.")
        reason = "Its workflow was terminated, timed out or was lost. Another batch will reuse what it had parsed."
        files = await asyncio.to_thread(self._files_done, batch)
        return await self.log_batch_outcome(BatchOutcome(batch, "FAILED", files, reason=reason))

    def _files_done(self, batch: str) -> Tally:
        try:
            with closing(ProfileStore(self._profiles)) as store:
                return tally(store.entries(batch))
        except StorageBusy:
            raise
        except StorageError:  # A damaged profile store must not keep the batch open.
            return Tally()
