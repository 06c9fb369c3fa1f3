"""The ChangeCompute workflow."""

from typing import Any

from temporalio import workflow

from ..domain.controllers.compute.inputs import ComputeCall
from ..domain.model.compute.bodies import Json
from ..domain.model.compute.refs import Kind
from .common import read_request
from .driver import shielded
from .group_driver import GroupDriver


@workflow.defn(name="ChangeCompute")
class ChangeCompute(GroupDriver):
    """Carry out any other call on a group, a VM or a resource, such as creating or deleting one."""

    @workflow.run
    @shielded
    async def run(self, *arguments: Any) -> Json:
        call = await read_request(ComputeCall, arguments)
        is_accepted = await self.submit(call)
        if is_accepted and call.kind is Kind.INSTANCE and call.verb in ("stop", "delete"):
            await self.end_vm()
        # A call on a group is followed until the group is stable, or gone.
        while wave := await self.wait_for_wave():
            await self.run_wave(wave)
        return self.outcome()
