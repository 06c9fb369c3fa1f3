"""The CloseBatch workflow."""

from typing import Any

from temporalio import workflow

from ..activities.profile_log import ProfileLog
from ..domain.controllers.profiles import CloseRequest
from .common import on_log, read_request, show_details


@workflow.defn(name="CloseBatch")
class CloseBatch:
    """Log the end of a batch of profiles whose own workflow is gone. Only the reconciler starts this.

    The batch cannot be resumed, because the log has only the first few of its paths.
    """

    @workflow.run
    async def run(self, *arguments: Any) -> dict[str, str]:
        request = await read_request(CloseRequest, arguments)
        outcome = await on_log(ProfileLog.close_batch, request.batch, summary=f"Close {request.batch}")
        show_details(f"**{outcome.batch}** is {outcome.state}", outcome.reason)
        return {"batch": outcome.batch, "state": outcome.state}
