"""The AdvanceClock workflow."""

from datetime import timedelta
from typing import Any

from temporalio import workflow

from ..activities.clock_log import ClockLog, ClockStep
from ..activities.conventions import PROGRESS_QUERY
from ..domain.controllers.clock import AdvanceRequest
from .common import on_log, read_request
from .driver import MAX_HISTORY_EVENTS

LONGEST_STOP = timedelta(minutes=2)
"""A fleet that others keep busy may never settle, so the clock moves on after this long."""


@workflow.defn(name="AdvanceClock")
class AdvanceClock:
    """Move the fleet's clock from one deadline to the next, and let the fabric do the work that each one brings.

    If the workflow is cancelled or terminated, the clock runs on from its last stop.
    """

    def __init__(self) -> None:
        self._remaining_seconds = 0.0
        self._stops = 0

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> dict[str, float]:
        return {"stops": self._stops, "remaining_seconds": self._remaining_seconds}

    @workflow.run
    async def run(self, *arguments: Any) -> None:
        request = await read_request(AdvanceRequest, arguments)
        self._remaining_seconds, self._stops = request.seconds, request.stops_made
        while self._remaining_seconds:
            self._remaining_seconds = await self._step(request, "Move the clock to the next deadline")
            self._stops += 1
            workflow.set_current_details(f"Stops: {self._stops}. Seconds to go: {self._remaining_seconds:,.0f}.")
            # Stops are counted too, since a local activity shows in the history's length only when its task ends.
            if workflow.info().get_current_history_length() + self._stops - request.stops_made > MAX_HISTORY_EVENTS:
                rest = {"seconds": self._remaining_seconds, "stops_made": self._stops}
                workflow.continue_as_new(request.model_copy(update=rest))
        await self._step(request, "Wait for the work that fell due")

    async def _step(self, request: AdvanceRequest, summary: str) -> float:
        give_up_at = workflow.now() + LONGEST_STOP
        while True:
            # Each stop has its own request id, so neither a retry nor a reset moves the clock twice.
            stop_id = f"{request.request_id}/{self._stops}"
            step = ClockStep(stop_id, self._remaining_seconds, must_settle=workflow.now() < give_up_at)
            if (remaining := await on_log(ClockLog.step_clock, step, summary=summary)) is not None:
                return remaining
