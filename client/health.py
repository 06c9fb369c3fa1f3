"""Whether the parts of a stack answer."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from ..adapters.home import Stores
from ..domain.core.errors import StorageError

HealthCheck = Callable[[], Awaitable[dict[str, bool]]]
UNCONNECTED: dict[str, bool] = dict.fromkeys(("temporal", "log", "fabric"), False)


async def check_health(temporal: Client | None, stores: Stores) -> dict[str, bool]:
    async def answers(question: Awaitable[object]) -> bool:
        try:
            await question
        except (RPCError, StorageError):
            return False
        return True

    return {
        "temporal": temporal is not None and await answers(_describe_namespace(temporal)),
        "log": await answers(asyncio.to_thread(stores.journal.store.head)),
        "fabric": await answers(asyncio.to_thread(stores.fabric.watermark)),
    }


async def _describe_namespace(temporal: Client) -> None:
    """Probe with a call on the namespace. Temporal Cloud refuses gRPC's own health call to a namespace's API key."""
    request = DescribeNamespaceRequest(namespace=temporal.namespace)
    await temporal.workflow_service.describe_namespace(request, timeout=timedelta(seconds=2))
