"""Serving an app inside a process that has other work too."""

import asyncio
import socket
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from fastapi import FastAPI


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # Leave signals to the process, which decides when to stop.


@asynccontextmanager
async def serve(app: FastAPI, listener: socket.socket) -> AsyncGenerator[None]:
    """Serve `app` until the block ends. `listener` is already listening, so no request is lost during startup."""
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2)
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving
