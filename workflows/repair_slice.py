"""The RepairSlice workflow."""

from typing import Any

from temporalio import workflow

from ..activities.fabric_steps import activate, tear_down
from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import RepairRequest
from ..domain.views.slices import SliceView
from .common import read_request
from .driver import shielded
from .slice_driver import SliceDriver


@workflow.defn(name="RepairSlice")
class RepairSlice(SliceDriver):
    """Get a slice off broken or drained hardware. The reconciler starts this on a fault."""

    @workflow.run
    @shielded
    async def run(self, *arguments: Any) -> SliceView:
        request = await read_request(RepairRequest, arguments)
        await self.submit(SliceLog.request_repair, request, "Take on the repair")
        # A repair takes spares ahead of all new requests. If there are none, it says so and waits here.
        while step := await self.wait_for_work():
            if step.action == "clear":  # The `reform` policy gives all the hardware back first.
                report = await tear_down(step, self.run_step)
            else:  # All VMs restart together. After a swap, the survivors have the ranks that they had.
                report = await activate(step, self.run_step)
            # Another fault on the way, on a spare too, leads to another round.
            await self.record(report)
        return self.outcome()
