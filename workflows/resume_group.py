"""The ResumeGroup workflow."""

from typing import Any

from temporalio import workflow

from ..domain.groups.bodies import Json
from ..domain.groups.command import Command
from .common import read_request
from .group_procedure import GroupProcedure


@workflow.defn(name="ResumeGroup")
class ResumeGroup(GroupProcedure):
    """Do a group's work when no workflow is on it. Only the reconciler starts this.

    That is so for repairs, autohealing and autoscaling, and after another workflow was terminated.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> Json:
        return await self.carry_out(read_request(Command, arguments))
