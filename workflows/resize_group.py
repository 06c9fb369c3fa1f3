"""The ResizeGroup workflow."""

from typing import Any

from temporalio import workflow

from ..domain.controllers.compute.inputs import ResizeRequest
from ..domain.model.compute.bodies import Json
from .group_driver import GroupDriver, read_call


@workflow.defn(name="ResizeGroup")
class ResizeGroup(GroupDriver):
    """Give a group another size, and wait until it is stable.

    A single-host group creates what fits, and waits for the rest. A multi-host group forms whole or waits.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> Json:
        return await self.carry_out(read_call(arguments, ResizeRequest))
