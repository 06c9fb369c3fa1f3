"""The stack's HTTP address."""

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from ..client.health import HealthCheck


def create_app(check_health: HealthCheck) -> FastAPI:
    # The interactive docs load scripts from other sites.
    app = FastAPI(title="slicewright", docs_url=None, redoc_url=None, openapi_url=None)

    async def health() -> JSONResponse:
        checks = await check_health()
        ok = all(checks.values())
        return JSONResponse({"status": "ok" if ok else "unavailable", "checks": checks}, 200 if ok else 503)

    for path in ("/", "/health", "/healthz"):
        app.add_api_route(path, health, methods=["GET"])
    return app
