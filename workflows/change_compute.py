"""The ChangeCompute workflow."""

from typing import Any

from temporalio import workflow

from ..domain.controllers.compute.inputs import ComputeCall
from ..domain.model.compute.bodies import Json
from .common import read_request
from .group_driver import GroupDriver


@workflow.defn(name="ChangeCompute")
class ChangeCompute(GroupDriver):
    """Carry out any other call on a group or a resource, such as creating or deleting one.

    A call on a group is followed until that is stable, or gone.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> Json:
        return await self.carry_out(read_request(ComputeCall, arguments))
