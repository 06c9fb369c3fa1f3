"""A slice's steps on the fabric. Each covers the whole slice, so a full pod takes as many as one cube."""

import asyncio
from collections.abc import Awaitable, Callable

from temporalio import activity

from ..adapters.fabric.protocol import FabricError, FabricRefusal, PreflightRejection
from ..domain.slices.progress import WorkReport
from ..domain.slices.target import Target, target_of
from .plane import ControlPlane
from .steps import Order

HEARTBEAT_SECONDS = 1.0
COMMAND_PATIENCE_SECONDS = 60.0
"""On top of the fabric's own delays."""


class SliceFabric:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._sent: set[asyncio.Future[None]] = set()

    @activity.defn
    async def stop_vms(self, order: Order) -> WorkReport:
        return await self._carry_out(order, self._plane.fabric.stop_vms)

    @activity.defn
    async def program_switches(self, order: Order) -> WorkReport:
        async def program_and_preflight(target: Target) -> None:
            if target.cubes:
                await self._plane.fabric.set_circuits(target)
            if target.placement:
                await self._plane.fabric.preflight(target)

        return await self._carry_out(order, program_and_preflight)

    @activity.defn
    async def start_vms(self, order: Order) -> WorkReport:
        return await self._carry_out(order, self._plane.fabric.start_vms)

    async def _carry_out(self, order: Order, command: Callable[[Target], Awaitable[None]]) -> WorkReport:
        slice_ = (await asyncio.to_thread(self._plane.journal.current)).slices.get(order.name)
        if slice_ is None or slice_.generation != order.generation or not slice_.has_fabric_work:
            return WorkReport(order.generation, "overtaken")
        try:
            await self._with_heartbeats(command(target_of(slice_)))
        except PreflightRejection as rejection:
            return WorkReport(order.generation, "preflight-failed", str(rejection), rejection.units)
        except FabricRefusal as refusal:
            return WorkReport(order.generation, "fabric-failed", str(refusal))
        return WorkReport(order.generation, "done")

    async def _with_heartbeats(self, command: Awaitable[None]) -> None:
        """A command that was sent cannot be called back, so it outlives a cancelled activity, as a real one would."""
        sent = asyncio.ensure_future(command)
        self._sent.add(sent)
        sent.add_done_callback(self._forget)
        waited_seconds = 0.0
        while not (await asyncio.wait([sent], timeout=HEARTBEAT_SECONDS))[0]:
            activity.heartbeat()
            waited_seconds += HEARTBEAT_SECONDS
            if waited_seconds > COMMAND_PATIENCE_SECONDS:
                delays = await asyncio.to_thread(self._plane.fabric.delays)
                if waited_seconds > COMMAND_PATIENCE_SECONDS + delays.total_seconds:
                    raise FabricError(f"a command had no answer in {waited_seconds:g} s")
        sent.result()

    def _forget(self, sent: asyncio.Future[None]) -> None:
        self._sent.discard(sent)
        if not sent.cancelled():
            sent.exception()  # Read, so that a late command's refusal is not reported as an unhandled error.
