"""A worker as a process of its own, which survives outages of Temporal and of the database."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from socket import socket

import structlog
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from ..activities.conventions import SEARCH_ATTRIBUTES
from ..adapters.home import Home, Stores
from ..adapters.settings import Settings
from ..client.health import UNCONNECTED, check_health
from ..client.launcher import RPC_TIMEOUT, connect_to_temporal
from ..domain.core.errors import StackUnreachable, StorageBusy
from .drain import Drain
from .tasks import first_to_end
from .worker import work

RETRY_SECONDS = 0.5
_log = structlog.get_logger()


async def run_worker(
    home: Home, settings: Settings, on_ready: Callable[[str], None], health: socket | None, *, profiles_only: bool
) -> None:
    """Run a worker until cancelled. It then takes no new work, and gives running activities `drain_seconds` to end."""
    home.require_temporal()
    client: Client | None = None
    stores: Stores | None = None
    drain = Drain(settings.drain_seconds)

    async def stack_leaves(address: str) -> None:
        """Return once the stack has stopped. The worker must then disconnect, since another fleet may take the port."""
        while (live := home.find_temporal()) and live.address == address:  # noqa: ASYNC110
            await asyncio.sleep(0.2 if live.is_embedded else 3_600)
        _log.warning("the stack has stopped, so this worker waits for it")
        drain.skip()

    async def checks() -> dict[str, bool]:
        return await check_health(client, stores) if stores else UNCONNECTED

    async with AsyncExitStack() as opened:
        if health:
            from ..web.app import create_health_app  # A worker with no health check starts sooner without these.
            from ..web.server import serve

            await opened.enter_async_context(serve(create_health_app(checks), health))
        stores = opened.enter_context(closing(await open_when_up(home)))
        while True:
            if temporal := home.find_temporal():
                try:
                    client = await connect_to_temporal(temporal)
                    if not temporal.is_embedded:
                        await _add_search_attributes(client)
                    on_ready(client.service_client.config.target_host)
                    working = work(client, stores, settings, profiles_only=profiles_only, drain=drain)
                    await first_to_end(working, stack_leaves(temporal.address))
                except (
                    StackUnreachable,
                    RPCError,
                    RuntimeError,
                ) as error:  # Temporal's worker raises RuntimeError when it gives up.
                    _log.warning(f"waiting for Temporal: {error}")
                client = None
            await asyncio.sleep(RETRY_SECONDS)


async def open_when_up(home: Home) -> Stores:
    while True:
        try:
            return await asyncio.to_thread(home.open_stores)
        except StorageBusy as error:
            _log.warning(f"waiting for the database: {error}")
            await asyncio.sleep(2 * RETRY_SECONDS)


async def _add_search_attributes(client: Client) -> None:
    operator, namespace = client.operator_service, client.namespace
    try:
        known = await operator.list_search_attributes(
            ListSearchAttributesRequest(namespace=namespace), timeout=RPC_TIMEOUT
        )
        keyword = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD
        if missing := {key.name: keyword for key in SEARCH_ATTRIBUTES if key.name not in known.custom_attributes}:
            request = AddSearchAttributesRequest(namespace=namespace, search_attributes=missing)
            await operator.add_search_attributes(request, timeout=RPC_TIMEOUT)
    except RPCError as error:
        if error.status not in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED):
            raise
        names = ", ".join(key.name for key in SEARCH_ATTRIBUTES)
        _log.warning(f"search attributes cannot be checked here. See that the namespace has {names} as Keywords")
