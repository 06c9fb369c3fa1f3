"""The ResumeGroup workflow."""

from typing import Any

from temporalio import workflow

from ..domain.controllers.compute.inputs import ComputeCall
from ..domain.model.compute.bodies import Json
from .common import read_request
from .group_driver import GroupDriver


@workflow.defn(name="ResumeGroup")
class ResumeGroup(GroupDriver):
    """Do a group's work when no workflow is on it. Only the reconciler starts this.

    That is so for repairs, autohealing and autoscaling, and after another workflow was terminated.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> Json:
        return await self.carry_out(read_request(ComputeCall, arguments))
