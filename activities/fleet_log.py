"""Steps that concern the whole fleet: upkeep, manifests, and the reconciler's pass."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio import activity
from temporalio.service import RPCError

from ..domain.controllers.controller import Errand
from ..domain.controllers.kubernetes.requests import ManifestRequest, request_manifests
from ..domain.controllers.maintenance import UpkeepRequest, answers, request_upkeep
from ..domain.controllers.wakeups import unattended
from ..domain.model.kubernetes.events import ManifestsReceived
from .log_writer import ControlPlane

CONCURRENT_CALLS = 16


@dataclass(frozen=True, slots=True)
class Upkept:
    part: str
    position: int


@dataclass(frozen=True, slots=True)
class Attendance:
    checked: int = 0
    started: int = 0
    unreachable: int = 0


class FleetLog:
    def __init__(self, plane: ControlPlane, grace: timedelta) -> None:
        self._plane = plane
        self._grace = grace

    @activity.defn(name="request_upkeep")
    async def request_upkeep(self, request: UpkeepRequest) -> Upkept:
        request_id = request.request_id
        assert request_id is not None
        sites = (await asyncio.to_thread(self._plane.journal.current)).hardware.sites
        logged = await self._plane.submit(
            request_id,
            lambda draft: request_upkeep(draft, request, request_id),
            lambda logged: answers(logged.event, request, sites),
        )
        return Upkept(logged.event.subject, logged.position)

    @activity.defn(name="request_manifests")
    async def request_manifests(self, request: ManifestRequest) -> int:
        request_id = request.request_id
        assert request_id is not None
        logged = await self._plane.submit(
            request_id,
            lambda draft: request_manifests(draft, request, request_id),
            lambda logged: isinstance(logged.event, ManifestsReceived) and logged.event.action == request.action,
        )
        return logged.position

    @activity.defn(name="settle_fleet")
    async def settle_fleet(self) -> int:
        """Return how many slices and groups need seeing to."""
        return len(unattended(await self._plane.write(), datetime.now(UTC), self._grace))

    @activity.defn(name="attend_slices")
    async def attend_slices(self) -> Attendance:
        fleet = await asyncio.to_thread(self._plane.journal.current)
        slots = asyncio.Semaphore(CONCURRENT_CALLS)

        async def attend(errand: Errand) -> bool | None:
            async with slots:
                try:
                    return await self._plane.drivers.attend(errand)
                except RPCError:
                    return None  # It stays unattended, so the watchers ask for another pass.

        results = await asyncio.gather(*map(attend, unattended(fleet, datetime.now(UTC), self._grace)))
        return Attendance(len(results), results.count(True), results.count(None))
