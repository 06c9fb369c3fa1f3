"""Errors in the shape that Google's clients parse."""

from fastapi.responses import JSONResponse

from ..domain.core.errors import (
    Conflict,
    DoesNotFit,
    InvalidRequest,
    NotFound,
    SlicewrightError,
    StackUnreachable,
    StorageBusy,
    WaitTimedOut,
)

_BY_CAUSE = {
    "alreadyExists": 409,
    "conditionNotMet": 412,
    "notImplemented": 501,
    "resourceInUseByAnotherResource": 400,
    "resourceNotReady": 400,
}
_BY_TYPE = (
    (InvalidRequest | Conflict, 400, "invalid"),
    (DoesNotFit, 409, "resourceExhausted"),
    (WaitTimedOut, 504, "deadlineExceeded"),
    (NotFound, 404, "notFound"),
    (StackUnreachable | StorageBusy, 503, "backendError"),
)


def error_response(status: int, reason: str, message: str) -> JSONResponse:
    message = message.encode(errors="replace").decode()
    errors = [{"domain": "global", "reason": reason, "message": message}]
    return JSONResponse({"error": {"code": status, "message": message, "errors": errors}}, status)


def response_for(error: SlicewrightError) -> JSONResponse:
    return error_response(*_status_and_reason(error), str(error))


def status_of(error: SlicewrightError) -> int:
    return _status_and_reason(error)[0]


def _status_and_reason(error: SlicewrightError) -> tuple[int, str]:
    if error.cause in _BY_CAUSE:
        return _BY_CAUSE[error.cause], error.cause
    return next(((code, why) for kinds, code, why in _BY_TYPE if isinstance(error, kinds)), (500, "internalError"))
