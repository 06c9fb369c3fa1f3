"""Each worker's cheap watch on the log and the fabric. It starts the reconciler only when there is work."""

import asyncio
import time
from dataclasses import dataclass
from datetime import timedelta

import structlog
from temporalio.client import Client
from temporalio.service import RPCError

from ..activities.conventions import RECONCILE_ID, TASK_QUEUE, TASK_TIMEOUT, URGENT, WAKE_SIGNAL
from ..activities.drivers import repairs_first
from ..activities.log_writer import LogWriter
from ..activities.runs import RPC_TIMEOUT
from ..domain.controllers.controller import PendingWork
from ..domain.core.errors import StorageError
from .concerns import Concern, Concerns

TICK_SECONDS = 0.1
MAX_WORK_PER_TICK = 64
"""The rest waits for the next tick, so that a new repair is never behind a long list."""
LONGEST_BACKOFF_SECONDS = 10.0
RECONCILE_TIMEOUT = timedelta(seconds=30)
"""A Reconcile run is cut off after this long.

When workers are overloaded, signals pile up on a run until no worker can advance it. A fresh run starts with only one
signal.
"""
_log = structlog.get_logger()


@dataclass
class _Backoff:
    act_at: float
    pause: float
    has_asked_reconciler: bool = False

    def put_off(self, now: float) -> None:
        self.act_at, self.pause = now + self.pause, max(self.pause, min(self.pause * 2, LONGEST_BACKOFF_SECONDS))


class Watcher:
    def __init__(self, client: Client, writer: LogWriter, grace: timedelta) -> None:
        self._client = client
        self._drivers = writer.drivers
        self._concerns = Concerns(writer.journal, writer.fabric, grace)
        self._grace = grace
        self._backoff: dict[Concern, _Backoff] = {}

    async def run(self) -> None:
        while True:
            try:
                await self._tick()
            except (RPCError, StorageError) as error:
                _log.warning(f"the fleet cannot be watched for now: {error}")
                await asyncio.sleep(1)
            await asyncio.sleep(TICK_SECONDS)

    async def _tick(self) -> None:
        """Work goes to the reconciler first, which keeps several workers from all starting its workflow.

        The reconciler begins with a decision, which may be slow. So work that it has left for a whole grace gets its
        workflow from here, which takes no decision.
        """
        concerns = await asyncio.to_thread(self._concerns.read)
        now, grace = time.monotonic(), self._grace.total_seconds()
        self._backoff = {key: self._backoff.get(key) or _Backoff(now, grace) for key in concerns}
        due = [(concerns[key], backoff) for key, backoff in self._backoff.items() if backoff.act_at <= now]
        left = [(work, backoff) for work, backoff in due if work and backoff.has_asked_reconciler]
        left = sorted(left, key=lambda each: (repairs_first(each[0]), each[1].act_at))[:MAX_WORK_PER_TICK]
        fresh = [(work, backoff) for work, backoff in due if not (work and backoff.has_asked_reconciler)]
        for _, backoff in (*left, *fresh):
            backoff.put_off(now)
        await self._drivers.ensure_drivers(work for work, _ in left)
        for work, _ in sorted(fresh, key=lambda each: bool(each[0] and not each[0].needs_waking)):
            if await self._needs_reconciler(work):
                await self._reconcile()
                for _, backoff in fresh:
                    backoff.has_asked_reconciler = True
                return

    async def _needs_reconciler(self, work: PendingWork | None) -> bool:
        return work is None or work.driver is None or work.needs_waking or not await self._drivers.live_run(work.driver)

    async def _reconcile(self) -> None:
        await self._client.start_workflow(
            "Reconcile",
            id=RECONCILE_ID,
            task_queue=TASK_QUEUE,
            task_timeout=TASK_TIMEOUT,
            execution_timeout=RECONCILE_TIMEOUT,
            start_signal=WAKE_SIGNAL,
            priority=URGENT,
            static_summary="Record health, schedule what waits, and start missing workflows",
            rpc_timeout=RPC_TIMEOUT,
        )
