"""The SDK's entry point."""

import asyncio
from collections.abc import AsyncIterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..adapters.event_store.protocol import PAGE_SIZE
from ..adapters.home import Home
from ..adapters.settings import load_settings
from ..domain.capacity import Capacity, capacity
from ..domain.errors import InvalidRequest
from ..domain.views import EventView, FleetView, view_event, view_fleet
from .compute import Compute
from .connection import POLL_SECONDS, Connection
from .fabric import FabricReader
from .faults import Faults
from .groups import Groups
from .history import Explanation, explain, fleet_at, subject_named
from .resources import HealthChecks, Policies, Templates, Vms
from .slices import Slices
from .upkeep import HardwareControl, MaintenanceControl
from .verification import Verification, verify
from .workloads import Workloads

if TYPE_CHECKING:
    from ..domain.slices.recovery import Recovery
    from .profiles import Profiles


class Client:
    """Reads come from the stores, so they work while the stack is down. Changes go through Temporal."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.slices = Slices(connection)
        self.faults = Faults(connection)
        compute = Compute(connection)
        self.groups = Groups(compute)
        self.templates = Templates(compute)
        self.policies = Policies(compute)
        self.health_checks = HealthChecks(compute)
        self.vms = Vms(compute)
        self.workloads = Workloads(connection)
        self.fabric = FabricReader(connection)
        self.hardware = HardwareControl(connection)
        self.maintenance = MaintenanceControl(connection)

    @cached_property
    def profiles(self) -> "Profiles":
        from .profiles import Profiles  # Only those who use it wait for protobuf.

        return Profiles(self._connection)

    @classmethod
    async def connect(
        cls, home: str | Path | None = None, *, temporal: str | None = None, database: str | None = None
    ) -> Self:
        """`temporal` is HOST:PORT, and `database` a PostgreSQL URL. The settings and the home give the defaults."""
        return cls(await asyncio.to_thread(Connection, Home.of(load_settings(), home, database), temporal))

    async def close(self) -> None:
        await asyncio.to_thread(self._connection.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def state(self, at: int | datetime | str | None = None) -> FleetView:
        """The fleet now, or just after a position or time of the log."""
        return await asyncio.to_thread(lambda: view_fleet(fleet_at(self._connection.journal, at)))

    async def events(
        self, *, subject: str | None = None, after: int = 0, follow: bool = False
    ) -> AsyncIterator[EventView]:
        """The log in order, from just after a position. With `follow`, it never ends."""
        if not 0 <= after < 2**63:
            raise InvalidRequest(f"{after} is not a position of the log.")
        store = self._connection.journal.store
        if subject is not None:
            subject = subject_named(await self._connection.fleet(), subject)
        while True:
            page = await asyncio.to_thread(store.read, after, subject=subject)
            for record in page:
                after = record.position
                yield view_event(record)
            if len(page) < PAGE_SIZE:
                if not follow:
                    return
                await asyncio.sleep(POLL_SECONDS)

    async def why(self, name: str) -> Explanation:
        """The chain of causes behind the present state of a slice, a group, a VM or a part."""
        return await asyncio.to_thread(explain, self._connection.journal, name)

    async def capacity(self) -> Capacity:
        return await asyncio.to_thread(capacity, await self._connection.fleet())

    async def recover(self, *, dry_run: bool = False) -> "Recovery":
        """After an old log is restored: quarantine the hardware that it does not know, so that changes can go on."""
        from .recovery import recover_log

        return await asyncio.to_thread(recover_log, self._connection.journal, self._connection.fabric, dry_run=dry_run)

    async def verify(self) -> Verification:
        return await asyncio.to_thread(verify, self._connection.journal, self._connection.fabric)
