"""The stack's HTTP address: the console, a health check, and the Compute Engine API."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ..client.connection import Connection
from ..client.health import HealthCheck
from ..domain.core.errors import SlicewrightError
from .compute_api import compute_router
from .console.rendering import error_page
from .console.routes import console_router
from .console.story import TemporalUi
from .errors import error_response, response_for, status_of
from .guard import API_PREFIX, HEALTH_PATHS, Guard


def create_app(
    connection: Connection, check_health: HealthCheck, token: str | None, temporal: TemporalUi | None
) -> FastAPI:
    app = create_health_app(check_health)
    app.add_middleware(Guard, token=token)
    app.include_router(compute_router(connection))
    app.include_router(console_router(connection, temporal))
    for kind in (SlicewrightError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer_error)
    return app


def create_health_app(check_health: HealthCheck) -> FastAPI:
    # FastAPI's interactive docs are off, because they load scripts from other sites.
    app = FastAPI(title="slicewright", docs_url=None, redoc_url=None, openapi_url=None)

    async def health() -> JSONResponse:
        checks = await check_health()
        ok = all(checks.values())
        return JSONResponse({"status": "ok" if ok else "unavailable", "checks": checks}, 200 if ok else 503)

    for path in HEALTH_PATHS:
        app.add_api_route(path, health, methods=["GET"])
    return app


def _answer_error(request: Request, error: Exception) -> Response:
    wants_page = "text/html" in request.headers.get("accept", "") and not request.url.path.startswith(API_PREFIX)
    if isinstance(error, SlicewrightError):
        return error_page(status_of(error), str(error)) if wants_page else response_for(error)
    status, reason, message = 500, "internalError", "Internal error. The stack's log has the details."
    if isinstance(error, HTTPException):
        status, reason, message = error.status_code, "notFound" if error.status_code == 404 else "invalid", error.detail
    return error_page(status, message) if wants_page else error_response(status, reason, message)
