"""The one place where activities, workflows and stores are wired into a worker."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import structlog
from temporalio.client import Client
from temporalio.worker import Worker

from ..activities.commands import FabricCommands
from ..activities.conventions import PROFILE_QUEUE, TASK_QUEUE
from ..activities.drivers import Drivers
from ..activities.errors import ErrorPolicy
from ..activities.fleet_log import FleetLog
from ..activities.group_work import GroupWork
from ..activities.metrics import observe_chips
from ..activities.plane import ControlPlane
from ..activities.profile_log import ProfileLog
from ..activities.profile_work import ProfileWork
from ..activities.slice_fabric import SliceFabric
from ..activities.slice_log import SliceLog
from ..adapters.home import Home, Stores
from ..adapters.process_pool import ProcessPool, pool_size
from ..adapters.settings import Settings
from ..client.launcher import connect_to_temporal
from ..domain.errors import StackUnreachable
from ..workflows.registry import WORKFLOWS, sandbox
from .tasks import first_to_end
from .watcher import Watcher

_log = structlog.get_logger()


async def work(client: Client, stores: Stores, settings: Settings, *, profiles_only: bool = False) -> None:
    """Until cancelled."""
    duties = [] if profiles_only else [_control(client, stores, settings)]
    if profiles_only or settings.profile_processes != 0:
        duties.append(_parse_profiles(client, stores, settings))
    await first_to_end(*duties)


async def _parse_profiles(client: Client, stores: Stores, settings: Settings) -> None:
    with ProcessPool(pool_size(settings.profile_processes or None)) as pool:
        worker = Worker(
            client,
            task_queue=PROFILE_QUEUE,
            activities=_activities_of(ProfileWork(stores.profiles, pool)),
            interceptors=[ErrorPolicy()],
            max_concurrent_activities=pool.size,  # What it cannot start at once is left for other machines.
            max_heartbeat_throttle_interval=timedelta(seconds=1),
        )
        await worker.run()


async def _control(client: Client, stores: Stores, settings: Settings) -> None:
    """Serve the main task queue, and watch the fleet."""
    plane = ControlPlane(stores.journal, stores.fabric, Drivers(client))
    commands, grace = FabricCommands(stores.fabric), timedelta(seconds=settings.grace_seconds)
    steps = (
        SliceLog(plane),
        SliceFabric(plane, commands),
        GroupWork(plane, commands),
        FleetLog(plane, grace),
        ProfileLog(plane),
    )
    worker = Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=WORKFLOWS,
        activities=[activity for holder in steps for activity in _activities_of(holder)],
        workflow_runner=sandbox(),
        interceptors=[ErrorPolicy()],
        max_concurrent_activities=1_000,  # They only wait for the fabric.
        # How long a dead worker keeps its cached workflows from the others. The default is 10 s.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        max_heartbeat_throttle_interval=timedelta(seconds=1),
    )
    observe_chips(stores.journal.current)
    await first_to_end(worker.run(), Watcher(client, plane, grace).run())


async def work_for_home(
    home: Home, settings: Settings, on_ready: Callable[[str], None], *, profiles_only: bool = False
) -> None:
    """Work for the stack in `home`, through its restarts. While it is down, its port may be another fleet's."""
    home.require_addresses()
    stores = home.open_stores()

    async def stack_leaves(address: str) -> None:
        while (live := home.live_addresses()) and live.temporal == address:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        _log.warning("the stack has stopped, so this worker waits for it")

    try:
        while True:
            if live := home.live_addresses():
                try:
                    client = await connect_to_temporal(live.temporal)
                    on_ready(live.temporal)
                    await first_to_end(
                        work(client, stores, settings, profiles_only=profiles_only), stack_leaves(live.temporal)
                    )
                except StackUnreachable as error:
                    _log.warning(str(error))
            await asyncio.sleep(0.2)
    finally:
        stores.close()


def _activities_of(holder: object) -> list[Callable[..., Any]]:
    """Every public method of a holder is an activity."""
    return [getattr(holder, name) for name in vars(type(holder)) if not name.startswith("_")]
