"""Steps that concern the whole fleet: drains and maintenance, manifests, and the reconciler's pass."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity
from temporalio.service import RPCError

from ..domain.controllers.controller import PendingWork
from ..domain.controllers.kubernetes.requests import CHANGE_MANIFESTS, ManifestRequest
from ..domain.controllers.maintenance import CHANGE_HARDWARE, MaintenanceRequest
from ..domain.controllers.wakeups import pending_work
from .log_writer import LogWriter

CONCURRENT_CALLS = 16


@dataclass(frozen=True, slots=True)
class MaintenanceLogged:
    part: str
    position: int


@dataclass(frozen=True, slots=True)
class WakeupCounts:
    checked: int = 0
    started: int = 0
    unreachable: int = 0


class FleetLog:
    def __init__(self, writer: LogWriter, grace: timedelta) -> None:
        self._writer = writer
        self._grace = grace

    @activity.defn(name="request_upkeep")
    async def request_maintenance(self, request: MaintenanceRequest) -> MaintenanceLogged:
        logged = await self._writer.submit(CHANGE_HARDWARE, request)
        return MaintenanceLogged(logged.event.subject, logged.position)

    @activity.defn(name="request_manifests")
    async def request_manifests(self, request: ManifestRequest) -> int:
        return (await self._writer.submit(CHANGE_MANIFESTS, request)).position

    @activity.defn(name="settle_fleet")
    async def reconcile_fleet(self) -> int:
        """Run one decision, and return how many slices and groups have pending work."""
        fleet = await self._writer.write()
        return len(pending_work(fleet, await asyncio.to_thread(self._writer.journal.now, fleet), self._grace))

    @activity.defn(name="attend_slices")
    async def wake_drivers(self) -> WakeupCounts:
        fleet = await asyncio.to_thread(self._writer.journal.current)
        now = await asyncio.to_thread(self._writer.journal.now, fleet)
        slots = asyncio.Semaphore(CONCURRENT_CALLS)

        async def ensure_driver(work: PendingWork) -> bool | None:
            async with slots:
                try:
                    return await self._writer.drivers.ensure_driver(work)
                except RPCError:
                    return None  # The work stays pending, so the watchers ask for another pass.

        results = await asyncio.gather(*map(ensure_driver, pending_work(fleet, now, self._grace)))
        return WakeupCounts(len(results), results.count(True), results.count(None))
