"""The ResumeGroup workflow."""

from typing import Any

from temporalio import workflow

from ..domain.controllers.compute.inputs import ComputeCall
from ..domain.model.compute.bodies import Json
from .common import read_request
from .driver import shielded
from .group_driver import GroupDriver


@workflow.defn(name="ResumeGroup")
class ResumeGroup(GroupDriver):
    """Do a group's work when no workflow is on it. Only the reconciler starts this.

    Repairs, autohealing and autoscaling have no workflow of their own, and a request's workflow may have been
    terminated.
    """

    @workflow.run
    @shielded
    async def run(self, *arguments: Any) -> Json:
        await self.submit(await read_request(ComputeCall, arguments))
        while wave := await self.wait_for_wave():
            await self.run_wave(wave)
        return self.outcome()
