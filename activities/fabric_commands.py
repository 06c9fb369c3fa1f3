"""Sending commands to the fabric from an activity."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from ..adapters.fabric.protocol import Fabric, FabricError, FabricRefusal, PreflightRejection
from ..domain.controllers.slices.progress import WorkReport
from ..domain.model.slices.desired_state import DesiredState
from .fabric_steps import FabricStep, StepFailed, activate, tear_down
from .slice_steps import step_towards

CHECK_SECONDS = 1.0
PATIENCE_SECONDS = 60.0
"""A command may take this much longer than the fabric's own delays."""

_T = TypeVar("_T")


class FabricCommands:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._sent: set[asyncio.Future[Any]] = set()

    async def carry_out(self, step: FabricStep, desired: DesiredState) -> WorkReport:
        """Send one step's commands.

        A refusal is returned as a report, and any other error is raised, since it is worth another try.
        """
        try:
            match step:
                case "stop_vms":
                    await self._fabric.stop_vms(desired)
                case "program_switches":
                    if desired.cubes:
                        await self._fabric.set_circuits(desired)
                    if desired.placement:
                        await self._fabric.preflight(desired)
                case "start_vms":
                    await self._fabric.start_vms(desired)
        except PreflightRejection as rejection:
            return WorkReport(desired.generation, "preflight-failed", str(rejection), rejection.units)
        except FabricRefusal as refusal:
            return WorkReport(desired.generation, "fabric-failed", str(refusal))
        return WorkReport(desired.generation, "done")

    async def reach(self, desired: DesiredState) -> WorkReport:
        """Carry out all the steps in order within one activity, for a slice that has no workflow of its own."""

        async def run(step: FabricStep, summary: str) -> None:
            if (report := await self.carry_out(step, desired)).result != "done":
                raise StepFailed(report)

        return await (activate if desired.placement else tear_down)(step_towards(desired), run)

    async def with_patience(self, work: Awaitable[_T]) -> _T:
        """Wait for `work`, for as long as the fabric may take.

        As on real hardware, a command cannot be called back, so it outlives a cancelled activity.
        """
        sent = asyncio.ensure_future(work)
        self._sent.add(sent)
        sent.add_done_callback(self._forget)
        waited_seconds = 0.0
        while not (await asyncio.wait([sent], timeout=CHECK_SECONDS))[0]:
            waited_seconds += CHECK_SECONDS
            if waited_seconds > PATIENCE_SECONDS:
                delays = await asyncio.to_thread(self._fabric.delays)
                if waited_seconds > PATIENCE_SECONDS + delays.total_seconds:
                    raise FabricError(f"a command had no answer in {waited_seconds:g} s")
        return sent.result()

    def _forget(self, sent: asyncio.Future[Any]) -> None:
        self._sent.discard(sent)
        if not sent.cancelled():
            # Reading the exception keeps asyncio from reporting a late command's failure as unhandled.
            sent.exception()
