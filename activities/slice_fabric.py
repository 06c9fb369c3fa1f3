"""A slice's steps on the fabric. Each covers the whole slice, so a full pod takes as many as one cube."""

import asyncio

from temporalio import activity

from ..domain.controllers.slices.progress import WorkReport
from ..domain.model.slices.desired_state import target_of
from .fabric_commands import FabricCommands, Job
from .log_writer import ControlPlane
from .slice_steps import Order


class SliceFabric:
    def __init__(self, plane: ControlPlane, commands: FabricCommands) -> None:
        self._plane = plane
        self._commands = commands

    @activity.defn(name="stop_vms")
    async def stop_vms(self, order: Order) -> WorkReport:
        return await self._carry_out(order, self._plane.fabric.stop_vms)

    @activity.defn(name="program_switches")
    async def program_switches(self, order: Order) -> WorkReport:
        return await self._carry_out(order, self._commands.program_and_preflight)

    @activity.defn(name="start_vms")
    async def start_vms(self, order: Order) -> WorkReport:
        return await self._carry_out(order, self._plane.fabric.start_vms)

    async def _carry_out(self, order: Order, job: Job) -> WorkReport:
        slice_ = (await asyncio.to_thread(self._plane.journal.current)).slices.get(order.name)
        if slice_ is None or slice_.generation != order.generation or not slice_.has_fabric_work:
            return WorkReport(order.generation, "overtaken")
        return await self._commands.with_heartbeats(self._commands.report_of(job, target_of(slice_)))
