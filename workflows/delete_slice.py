"""The DeleteSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import SliceRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .slice_driver import SliceDriver


@workflow.defn(name="DeleteSlice")
class DeleteSlice(SliceDriver):
    """Remove a slice, in whatever state it is.

    1. Take a new generation, which overrides any other change and fences out its late commands.
    2. Stop the VMs.
    3. Release the circuits.
    4. Free the hardware, which goes to whoever waits for it.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> SliceView:
        request = read_request(SliceRequest, arguments)
        return await self.carry_out(request, SliceLog.request_delete, "Take over the slice for deletion")
