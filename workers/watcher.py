"""Each worker's cheap watch on the log and the fabric. It starts the reconciler only when there is work."""

import asyncio
import time
from collections.abc import Hashable
from datetime import datetime, timedelta

import structlog
from temporalio.client import Client
from temporalio.service import RPCError

from ..activities.conventions import RECONCILE_ID, TASK_QUEUE, TASK_TIMEOUT, WAKE_SIGNAL
from ..activities.drivers import RPC_TIMEOUT
from ..activities.log_writer import LogWriter
from ..domain.controllers.decide import next_due_at
from ..domain.controllers.wakeups import pending_work
from ..domain.core.errors import StorageError
from ..domain.core.events import Driver

TICK_SECONDS = 0.1
LONGEST_BACKOFF_SECONDS = 10.0
RECONCILE_TIMEOUT = timedelta(seconds=30)
"""A Reconcile run is cut off after this long.

When workers are overloaded, signals pile up on a run until no worker can advance it. A fresh run starts with only one
signal.
"""
_log = structlog.get_logger()


class Watcher:
    def __init__(self, client: Client, writer: LogWriter, grace: timedelta) -> None:
        self._client = client
        self._due: tuple[int, datetime | None] = (-1, None)
        """This caches the next deadline, with the position of the log at which it was computed."""
        self._writer = writer
        self._grace = grace
        self._backoff: dict[Hashable, tuple[float, float]] = {}
        """For each open concern, this holds when to act on it again, and how long to pause after that."""

    async def run(self) -> None:
        while True:
            try:
                await self._tick()
            except (RPCError, StorageError) as error:
                _log.warning(f"the fleet cannot be watched for now: {error}")
                await asyncio.sleep(1)
            await asyncio.sleep(TICK_SECONDS)

    async def _tick(self) -> None:
        concerns = await asyncio.to_thread(self._concerns)
        now = time.monotonic()
        self._backoff = {key: self._backoff.get(key, (now, self._grace.total_seconds())) for key in concerns}
        due = [key for key, (act_at, _) in self._backoff.items() if act_at <= now]
        for key in due:
            pause = self._backoff[key][1]
            self._backoff[key] = (now + pause, max(pause, min(pause * 2, LONGEST_BACKOFF_SECONDS)))
        for driver in (concerns[key] for key in due):
            if driver is None or not await self._writer.drivers.live_run(driver):
                await self._reconcile()
                return

    def _concerns(self) -> dict[Hashable, Driver | None]:
        """Return what may need the reconciler.

        A concern that has a driver needs it only if that workflow has closed.
        """
        cursor = self._writer.fabric.watermark().health_cursor
        fleet = self._writer.journal.current()
        now = self._writer.journal.now(fleet)
        concerns: dict[Hashable, Driver | None] = {}
        if cursor > fleet.hardware.health_cursor:
            concerns["health", cursor] = None
        if self._writer.journal.is_clock_behind(fleet):
            concerns["clock", fleet.time] = None
        if self._due[0] != fleet.position:
            self._due = fleet.position, next_due_at(fleet)
        if (due_at := self._due[1]) and due_at <= now:
            concerns["due", due_at] = None
        for work in pending_work(fleet, now, self._grace):
            concerns[work.workflow_id, work.position] = None if work.needs_waking else work.driver
        return concerns

    async def _reconcile(self) -> None:
        await self._client.start_workflow(
            "Reconcile",
            id=RECONCILE_ID,
            task_queue=TASK_QUEUE,
            task_timeout=TASK_TIMEOUT,
            execution_timeout=RECONCILE_TIMEOUT,
            start_signal=WAKE_SIGNAL,
            static_summary="Record health, schedule what waits, and start missing workflows",
            rpc_timeout=RPC_TIMEOUT,
        )
