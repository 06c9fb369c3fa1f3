"""The ResumeSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import SliceRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .slice_driver import SliceDriver


@workflow.defn(name="ResumeSlice")
class ResumeSlice(SliceDriver):
    """Finish a change whose own workflow is gone. Only the reconciler starts this.

    The log holds the target, so it makes no difference how far the lost workflow got.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> SliceView:
        request = read_request(SliceRequest, arguments)
        return await self.carry_out(request, SliceLog.request_resume, "Take over the unfinished change")
