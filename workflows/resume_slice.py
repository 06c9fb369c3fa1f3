"""The ResumeSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.fabric_steps import activate, tear_down
from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import SliceRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .driver import shielded
from .slice_driver import SliceDriver


@workflow.defn(name="ResumeSlice")
class ResumeSlice(SliceDriver):
    """Finish a change whose own workflow is gone. Only the reconciler starts this."""

    @workflow.run
    @shielded
    async def run(self, *arguments: Any) -> SliceView:
        request = await read_request(SliceRequest, arguments)
        # The log holds the desired state, so it makes no difference how far the lost workflow got.
        await self.submit(SliceLog.request_resume, request, "Take over the unfinished change")
        while step := await self.wait_for_work():
            reach = activate if step.action == "form" else tear_down
            await self.record(await reach(step, self.run_step))
        return self.outcome()
