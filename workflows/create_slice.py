"""The CreateSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import CreateRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .slice_driver import SliceDriver


@workflow.defn(name="CreateSlice")
class CreateSlice(SliceDriver):
    """Form a new slice.

    1. Allocate hardware. If there is none, fail with the reason, or wait in the queue.
    2. Program the switches and run the preflight. If that fails, move to other cubes, up to three places.
    3. Start the VMs.
    4. Check health once more, and mark the slice ACTIVE.

    After a failure or a cancellation, all that was built is torn down before the run ends.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> SliceView:
        request = read_request(CreateRequest, arguments)
        return await self.carry_out(request, SliceLog.request_create, "Allocate hardware")
