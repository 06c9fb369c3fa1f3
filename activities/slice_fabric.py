"""A slice's steps on the fabric. Each covers the whole slice, so a full pod takes no more activities than one cube."""

import asyncio

from temporalio import activity

from ..domain.controllers.slices.progress import WorkReport
from ..domain.model.slices.desired_state import desired_state_of
from .fabric_commands import FabricCommands
from .fabric_steps import FabricStep
from .log_writer import LogWriter
from .slice_steps import FabricStepInput


class SliceFabric:
    def __init__(self, writer: LogWriter, commands: FabricCommands) -> None:
        self._writer = writer
        self._commands = commands

    @activity.defn(name="stop_vms")
    async def stop_vms(self, step: FabricStepInput) -> WorkReport:
        return await self._carry_out(step, "stop_vms")

    @activity.defn(name="program_switches")
    async def program_switches(self, step: FabricStepInput) -> WorkReport:
        return await self._carry_out(step, "program_switches")

    @activity.defn(name="start_vms")
    async def start_vms(self, step: FabricStepInput) -> WorkReport:
        return await self._carry_out(step, "start_vms")

    async def _carry_out(self, step: FabricStepInput, name: FabricStep) -> WorkReport:
        slice_ = (await asyncio.to_thread(self._writer.journal.current)).slices.get(step.name)
        if slice_ is None or slice_.generation != step.generation or not slice_.has_fabric_work:
            return WorkReport(step.generation, "overtaken")
        return await self._commands.with_patience(self._commands.carry_out(name, desired_state_of(slice_)))
