"""What every workflow does alike: read its argument, and run its steps."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from ..activities.conventions import application_error, as_summary
from ..activities.payloads import MAX_PAYLOAD_BYTES, check_argument
from ..domain.core.errors import Failure, InvalidRequest
from ..domain.core.inputs import Request, json_size

_R = TypeVar("_R", bound=Request)
_T = TypeVar("_T")
_UNTIL_THE_STORE_IS_FREE = RetryPolicy(timedelta(milliseconds=100), maximum_interval=timedelta(seconds=5))


def read_request(kind: type[_R], arguments: Sequence[Any]) -> _R:
    """Check a workflow's argument.

    Workflows take untyped arguments, because Temporal retries for ever when a typed one cannot be decoded.
    """
    try:
        if len(arguments) != 1:
            raise InvalidRequest(
                f"{workflow.info().workflow_type} takes one JSON object, not {len(arguments)} arguments."
            )
        if json_size(arguments[0]) > MAX_PAYLOAD_BYTES and workflow.patched("limit-the-argument"):
            check_argument(arguments[0])
        request = kind.parse(arguments[0])
    except InvalidRequest as error:
        raise application_error(Failure.of(error)) from None
    # Unlike the workflow id and the run id, the first run's id is never reused and survives a reset.
    return request.model_copy(update={"request_id": request.request_id or workflow.info().first_execution_run_id})


async def on_log(step: Callable[..., Awaitable[_T]], *arguments: Any, summary: str) -> _T:
    """Run a step that decides and writes to the log, as a local activity, which costs a fifth of an ordinary one.

    Such a step also reads the fabric's health, and signals the workflows that its events concern. It sends no command.
    """
    try:
        return await workflow.execute_local_activity_method(
            step,
            args=arguments,
            summary=as_summary(summary),
            start_to_close_timeout=timedelta(minutes=2),
            retry_policy=_UNTIL_THE_STORE_IS_FREE,
        )
    except ActivityError as error:
        if isinstance(error.cause, ApplicationError):
            raise error.cause from None  # The cause is what the user should read first.
        raise


def on_fabric(step: Callable[..., Awaitable[_T]], argument: Any, *, summary: str) -> workflow.ActivityHandle[_T]:
    return workflow.start_activity_method(
        step,
        args=[argument],
        summary=as_summary(summary),
        start_to_close_timeout=timedelta(days=1),  # The activity times its own commands, by the fabric's delays.
        heartbeat_timeout=timedelta(seconds=4),
        retry_policy=RetryPolicy(timedelta(milliseconds=200), maximum_attempts=4),
    )
