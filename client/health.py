"""Whether the parts of a stack answer."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta

from temporalio.client import Client
from temporalio.service import RPCError

from ..adapters.home import Stores
from ..domain.core.errors import StorageError

HealthCheck = Callable[[], Awaitable[dict[str, bool]]]
UNCONNECTED: dict[str, bool] = dict.fromkeys(("temporal", "log", "fabric"), False)


async def check_health(temporal: Client | None, stores: Stores) -> dict[str, bool]:
    async def answers(question: Awaitable[object]) -> bool:
        try:
            return await question is not False
        except (RPCError, StorageError):
            return False

    return {
        "temporal": temporal is not None
        and await answers(temporal.service_client.check_health(timeout=timedelta(seconds=2))),
        "log": await answers(asyncio.to_thread(stores.journal.store.head)),
        "fabric": await answers(asyncio.to_thread(stores.fabric.watermark)),
    }
