"""The RepairSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import RepairRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .slice_driver import SliceDriver


@workflow.defn(name="RepairSlice")
class RepairSlice(SliceDriver):
    """Get a slice off broken or drained hardware. The reconciler starts this on a fault.

    1. With the `reform` policy, tear the slice down first.
    2. Take spares, ahead of all new requests. If there are none, say so and wait.
    3. Stop the VMs that are left behind, change the circuits that differ, and run the preflight.
    4. Restart all VMs together. After a swap, the survivors have the ranks that they had.

    Another fault on the way, on a spare too, leads back to step 2.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> SliceView:
        request = read_request(RepairRequest, arguments)
        return await self.carry_out(request, SliceLog.request_repair, "Take on the repair")
