"""The CreateSlice workflow."""

from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy

from ..activities.fabric_steps import activate, tear_down
from ..activities.slice_log import SliceLog
from ..domain.controllers.slices.inputs import CreateRequest
from ..domain.core.text import LONGEST_DURATION
from ..domain.views.slices import SliceView
from .common import read_request
from .driver import shielded
from .slice_driver import SliceDriver

MOST_COUNTED_ATTEMPTS = 10_000


@workflow.defn(name="CreateSlice")
class CreateSlice(SliceDriver):
    """Form a new slice. After a failure or a cancellation, all that was built is gone before the run ends."""

    @workflow.run
    @shielded
    async def run(self, *arguments: Any) -> SliceView:
        request = _with_queue_timeout(await read_request(CreateRequest, arguments))
        # If no hardware is free, the request fails here with the reason, or joins the queue.
        await self.submit(SliceLog.request_create, request, "Allocate hardware")
        while step := await self.wait_for_work():
            if step.action == "form":
                report = await activate(step, self.run_step)
            else:  # The creation has failed or was cancelled, or it goes back to the queue.
                report = await tear_down(step, self.run_step)
            # This checks health once more before it marks the slice ACTIVE. A failed preflight moves it, twice at most.
            await self.record(report)
        return self.outcome()


def _with_queue_timeout(request: CreateRequest) -> CreateRequest:
    """A workflow that times out cannot withdraw its request, so by default the log does that after as long."""
    lifetime = _lifetime(workflow.info())
    if request.queue and request.queue_timeout is None and lifetime:
        return request.model_copy(update={"queue_timeout": min(lifetime, LONGEST_DURATION).total_seconds()})
    return request


def _lifetime(info: workflow.Info) -> timedelta | None:
    """Return how long Temporal lets this workflow wait, over all of its attempts, or None if there is no end."""
    policy = info.retry_policy or RetryPolicy(maximum_attempts=1)
    if not info.run_timeout or not 0 < policy.maximum_attempts <= MOST_COUNTED_ATTEMPTS:
        return info.execution_timeout
    pause, longest = policy.initial_interval, policy.maximum_interval or 100 * policy.initial_interval
    total = info.run_timeout
    for _ in range(policy.maximum_attempts - 1):
        total = min(total + pause + info.run_timeout, LONGEST_DURATION)
        pause = timedelta(seconds=min(pause.total_seconds() * policy.backoff_coefficient, longest.total_seconds()))
    return min(total, info.execution_timeout or total)
