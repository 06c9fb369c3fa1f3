"""Stopping a worker whose fleet has been restored or replaced under it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from ..activities.fleet_header import FleetGuard
from ..domain.core.errors import StorageBusy, StorageError
from ..domain.core.identity import FleetIdentity


class IdentityWatch:
    def __init__(self, fleet: FleetIdentity, identify: Callable[[], FleetIdentity]) -> None:
        self.fleet = fleet
        self._identify = identify
        self._refused = asyncio.Event()
        self.guard = FleetGuard(fleet, self._refused.set)

    async def run(self) -> NoReturn:
        """Read the identity again whenever the guard refuses an activity, and raise if it has changed.

        The worker cannot just adopt the new one, since its connections and its caches belong to the old stores.
        """
        while True:
            await self._refused.wait()
            self._refused.clear()
            with suppress(StorageBusy):  # The next refusal asks again.
                if (found := await asyncio.to_thread(self._identify)) != self.fleet:
                    raise StorageError(
                        f"This worker started on fleet {self.fleet.id}, but its log is now that of fleet {found}. "
                        "The log was restored or replaced, so the worker stops. Start it again."
                    )
