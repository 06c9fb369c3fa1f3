"""The ReconfigureSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.fabric_steps import activate, tear_down
from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import ReconfigureRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .driver import shielded
from .slice_driver import SliceDriver


@workflow.defn(name="ReconfigureSlice")
class ReconfigureSlice(SliceDriver):
    """Give a slice another topology or twist. After a failure or a cancellation, the old shape comes back."""

    @workflow.run
    @shielded
    async def run(self, *arguments: Any) -> SliceView:
        request = await read_request(ReconfigureRequest, arguments)
        # The new shape goes on the cubes that the slice has, and on free ones. If it does not fit, nothing changes.
        await self.submit(SliceLog.request_reconfigure, request, "Plan the new shape")
        while step := await self.wait_for_work():
            if step.action == "form":  # The way back to the old shape is an activation too.
                report = await activate(step, self.run_step)
            else:  # Neither shape can be formed, or the slice's Spot VMs were preempted.
                report = await tear_down(step, self.run_step)
            # Only now is the hardware that the slice has left released.
            await self.record(report)
        return self.outcome()
