"""Noticing that due work makes no progress. It needs only the stores, so a process without a worker can do it too."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import structlog

from ..adapters.home import Stores
from ..adapters.settings import Settings
from ..domain.core.errors import StorageError
from ..domain.core.text import listed
from .concerns import Concern, Concerns

LOOK_SECONDS = 1.0
_log = structlog.get_logger()


class StallWatch:
    """Time is counted from this process's first sight of the work, so that moving the fleet's clock stalls nothing."""

    def __init__(self, stores: Stores, settings: Settings) -> None:
        self._fabric = stores.fabric
        self._concerns = Concerns(stores.journal, stores.fabric, timedelta(seconds=settings.grace_seconds))
        self._limit = settings.stall_seconds
        self._stalls_at: dict[Concern, float] = {}
        self._stalled: list[str] = []

    def checks(self) -> dict[str, bool]:
        return {"progress": not self._stalled}

    def look(self, now: float) -> None:
        # More health reports are no progress, so they must not start the count again.
        due = {
            concern._replace(latest_report=0): work
            for concern, work in self._concerns.read().items()
            if not (work and work.may_be_quiet)
        }
        on_fabric = self._fabric.delays().total_seconds if due else 0
        self._stalls_at = {
            concern: self._stalls_at.get(concern, now + self._limit + (on_fabric if work and work.driver else 0))
            for concern, work in due.items()
        }
        stalled = [concern.what for concern, stalls_at in self._stalls_at.items() if stalls_at <= now]
        if stalled and not self._stalled:
            _log.warning(
                f"due work has made no progress for {self._limit:g} s: {listed(stalled)}. "
                "See that workers are running and keep up, and that the database and the fabric answer"
            )
        elif self._stalled and not stalled:
            _log.info("due work makes progress again")
        self._stalled = stalled

    async def run(self) -> None:
        while True:
            with suppress(StorageError):  # The health check reports a store that does not answer.
                await asyncio.to_thread(self.look, time.monotonic())
            await asyncio.sleep(min(LOOK_SECONDS, self._limit / 4))


@asynccontextmanager
async def watching_for_stalls(stores: Stores, settings: Settings) -> AsyncGenerator[StallWatch]:
    watch = StallWatch(stores, settings)
    watching = asyncio.create_task(watch.run())
    try:
        yield watch
    finally:
        watching.cancel()
