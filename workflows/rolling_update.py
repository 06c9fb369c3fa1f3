"""The RollingUpdate workflow."""

from typing import Any

from temporalio import workflow

from ..domain.controllers.compute.inputs import UpdateRequest
from ..domain.model.compute.bodies import Json
from .group_driver import GroupDriver, read_call


@workflow.defn(name="RollingUpdate")
class RollingUpdate(GroupDriver):
    """Move a single-host group to new versions, in waves.

    1. Check the update against the group's rules, and log it. This supersedes any earlier one.
    2. Create as many new VMs as maxSurge allows, and delete as many old ones as maxUnavailable allows.
    3. Wait until the new ones run, pass their health check and have been ready long enough. Repeat from 2.

    If it cannot go on, it says why and waits. Cancelling it pauses the rollout.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> Json:
        return await self.carry_out(read_call(arguments, UpdateRequest))
