"""Errors in the shape that Google's clients parse."""

from fastapi.responses import JSONResponse

from ..domain.errors import Conflict, InvalidRequest, NotFound, SlicewrightError, StackUnreachable, StorageBusy

_BY_CAUSE = {
    "alreadyExists": 409,
    "conditionNotMet": 412,
    "notImplemented": 501,
    "resourceInUseByAnotherResource": 400,
    "resourceNotReady": 400,
}
_BY_TYPE = (
    (InvalidRequest | Conflict, 400, "invalid"),
    (NotFound, 404, "notFound"),
    (StackUnreachable | StorageBusy, 503, "backendError"),
)


def error_response(status: int, reason: str, message: str) -> JSONResponse:
    message = message.encode(errors="replace").decode()
    errors = [{"domain": "global", "reason": reason, "message": message}]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": {"code": status, "message": message, "errors": errors}}, status, headers)


def response_for(error: SlicewrightError) -> JSONResponse:
    if error.cause in _BY_CAUSE:
        return error_response(_BY_CAUSE[error.cause], error.cause, str(error))
    status, reason = next(
        ((code, why) for kinds, code, why in _BY_TYPE if isinstance(error, kinds)), (500, "internalError")
    )
    return error_response(status, reason, str(error))
