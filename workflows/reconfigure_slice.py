"""The ReconfigureSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import ReconfigureRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .slice_driver import SliceDriver


@workflow.defn(name="ReconfigureSlice")
class ReconfigureSlice(SliceDriver):
    """Give a slice another topology or twist.

    1. Plan the new shape on the cubes that it has, and on free ones. If it does not fit, nothing changes.
    2. Stop the VMs on hardware that it leaves.
    3. Change the circuits that differ, and run the preflight.
    4. Restart the VMs, and only then release the hardware that it has left.

    After a failure or a cancellation, the old shape comes back before the run ends.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> SliceView:
        request = read_request(ReconfigureRequest, arguments)
        return await self.carry_out(request, SliceLog.request_reconfigure, "Plan the new shape")
