"""The options and manners of commands that start a workflow."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from ..domain.errors import WaitTimedOut
from .output import Output

if TYPE_CHECKING:
    from ..client.following import Handle, OnEvent

NoWait = Annotated[bool, typer.Option("--no-wait", help="Return once the request is accepted.")]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", min=0, help="Stop waiting after this long. The work goes on."),
]
ACCEPT_SECONDS = 3.0
"""How long `--no-wait` gives a worker to log the request, so that a refusal is not missed."""

_T = TypeVar("_T")


async def with_progress(out: Output, handle: "Handle", wait: Callable[["OnEvent"], Awaitable[_T]]) -> _T:
    try:
        with out.progress("Waiting for a worker to take the request") as show:
            return await wait(show)
    except asyncio.CancelledError:
        out.note(f"Stopped waiting. Workflow {handle.id} goes on.")
        raise


async def if_taken_soon(out: Output, handle: "Handle", accepted: Awaitable[_T]) -> _T | None:
    try:
        return await accepted
    except WaitTimedOut:
        out.note(f"No worker has taken workflow {handle.id} yet. It runs as soon as one does.")
        return None
