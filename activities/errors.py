"""Which errors an activity is retried for."""

from typing import Any

import structlog
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from ..adapters.fabric.protocol import FabricError
from ..domain.controllers.compute.inputs import ComputeCall
from ..domain.core.errors import Failure, OperationFailed, SlicewrightError, StorageBusy
from ..domain.core.inputs import json_size
from .conventions import application_error
from .payloads import MAX_PAYLOAD_BYTES

_log = structlog.get_logger()


class ErrorPolicy(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Classifier(next)


class _Classifier(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        with structlog.contextvars.bound_contextvars(**_about(*input.args[:1])):
            try:
                return _within_limit(await super().execute_activity(input))
            except (FabricError, StorageBusy) as error:
                _log.warning(str(error))
                benign = ApplicationErrorCategory.BENIGN
                raise ApplicationError(str(error), type=type(error).__name__, category=benign) from None
            except SlicewrightError as error:
                _log.warning(str(error))
                raise application_error(Failure.of(error)) from None
            except Exception as error:
                # Retrying a defect would only hang the caller. The reconciler tries again, with backoff.
                _log.exception("an activity failed unexpectedly")
                raise application_error(Failure.of(OperationFailed(f"Internal error: {error!r}"))) from error


def _within_limit(result: object) -> object:
    """Each result is bounded where it is made. Should one not be, its workflow fails and does not hang."""
    if (size := json_size(result)) > MAX_PAYLOAD_BYTES:
        raise OperationFailed(f"A step was done, but its result of {size:,} bytes is more than Temporal can carry.")
    return result


def _about(argument: object = None) -> dict[str, str]:
    """Return the fields for an activity's log lines.

    A `ComputeCall` names a group or a resource, and any other argument a slice.
    """
    name = getattr(argument, "name", None)
    return {"subject" if isinstance(argument, ComputeCall) else "slice": name} if name else {}
