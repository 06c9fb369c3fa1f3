"""`client.templates`, `policies`, `health_checks` and `vms`. Results are Compute Engine's own JSON."""

import asyncio
import builtins
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, TypeVar, Unpack

from ..domain.controllers.compute.inputs import api_word
from ..domain.core.errors import Conflict
from ..domain.model.compute.bodies import Json, merge_patch
from ..domain.model.compute.lookup import find_instance
from ..domain.model.compute.refs import Kind
from ..domain.model.slices.desired_state import vm_names
from .compute import ComputeCalls, Where, call_of, query_of
from .following import OnEvent

if TYPE_CHECKING:
    from .following import Handle

_P = ParamSpec("_P")
_R = TypeVar("_R", bound="Resources")


def and_wait(
    start: Callable[Concatenate[_R, _P], Awaitable["Handle"]],
) -> Callable[Concatenate[_R, _P], Coroutine[Any, Any, Json]]:
    """Make the twin of a `start_` method: it takes the same arguments, and waits for the outcome."""

    @wraps(start)
    async def start_and_follow(self: _R, *arguments: _P.args, **options: _P.kwargs) -> Json:
        return await self.follow(await start(self, *arguments, **options))

    return start_and_follow


class Resources:
    kind: ClassVar[Kind]

    def __init__(self, compute: ComputeCalls) -> None:
        self._compute = compute

    async def get(self, name: str, **where: Unpack[Where]) -> Json:
        return await self._compute.get(query_of(self.kind, name, where))

    async def list(self, **where: Unpack[Where]) -> builtins.list[Json]:
        return await self._compute.list(query_of(self.kind, "", where))

    async def start_delete(self, name: str, **where: Unpack[Where]) -> "Handle":
        return await self._start("delete", name, where, {"withAutoscaler": True} if self.kind is Kind.GROUP else None)

    delete = and_wait(start_delete)

    async def follow(self, handle: "Handle", *, timeout: float | None = None, on_event: OnEvent | None = None) -> Json:
        """Wait for the outcome of a started call. A group that stalls raises, although the request still stands."""
        return await self._compute.follow(handle, timeout, on_event)

    async def accepted(
        self, handle: "Handle", *, timeout: float | None = None, on_event: OnEvent | None = None
    ) -> Json:
        """Wait only until a started call is in the log."""
        return await self._compute.accepted(handle, timeout, on_event)

    async def _start(self, verb: str, name: str, where: Where, body: Json | None = None) -> "Handle":
        return await self._compute.start(call_of(verb, self.kind, name, where, body))


class Templates(Resources):
    kind = Kind.TEMPLATE

    async def start_create(
        self,
        name: str,
        machine_type: str,
        *,
        labels: dict[str, str] | None = None,
        properties: Json | None = None,
        **where: Unpack[Where],
    ) -> "Handle":
        """Create an instance template. `properties` holds any other fields, as the API spells them."""
        merged = merge_patch({"machineType": machine_type} | ({"labels": labels} if labels else {}), properties or {})
        return await self._start("insert", name, where, {"properties": merged})

    create = and_wait(start_create)


class Policies(Resources):
    kind = Kind.POLICY

    async def start_create(
        self,
        name: str,
        accelerator_topology: str | None = None,
        *,
        type: str = "HIGH_THROUGHPUT",
        fields: Json | None = None,
        **where: Unpack[Where],
    ) -> "Handle":
        policy = {"type": api_word(type), "acceleratorTopology": accelerator_topology} | (fields or {})
        return await self._start("insert", name, where, {"workloadPolicy": policy})

    create = and_wait(start_create)


class HealthChecks(Resources):
    kind = Kind.HEALTH_CHECK

    async def start_create(self, name: str, *, fields: Json | None = None, **where: Unpack[Where]) -> "Handle":
        return await self._start("insert", name, where, {"type": "HTTP"} | (fields or {}))

    create = and_wait(start_create)


class Vms(Resources):
    """Calls on single VMs. They act behind the group's back, as a user of the instances API would."""

    kind = Kind.INSTANCE

    async def start_stop(self, name: str, **where: Unpack[Where]) -> "Handle":
        return await self._start("stop", name, where)

    stop = and_wait(start_stop)

    async def start_set_health(self, name: str, healthy: bool, **where: Unpack[Where]) -> "Handle":
        """Say how the application on the VM answers its health check, until the VM is re-created."""
        return await self._start("setHealth", name, where, {"healthy": healthy})

    set_health = and_wait(start_set_health)

    async def stop_from_guest(self, name: str, **where: Unpack[Where]) -> None:
        """Shut the VM down from inside. Like a fault, it goes straight to the fabric, for any slice's VM."""
        connection = self._compute.connection
        fleet = await connection.fleet()
        ungrouped = (each for each in fleet.slices.values() if not each.spec.owner_of_kind("group"))
        slice_ = next((each for each in ungrouped if name in vm_names(each)), None)
        slice_ = slice_ or fleet.slices.get(find_instance(fleet.compute, query_of(self.kind, name, where))[1].slice)
        if slice_ is None or slice_.change or slice_.placement is None:
            raise Conflict(f"The VM {name} is not running, so nothing can shut it down from inside.")
        await asyncio.to_thread(connection.fabric.end_vm, slice_.name, slice_.generation, name, delete=False)
