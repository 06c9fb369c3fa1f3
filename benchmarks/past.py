"""Reading the past against reading the present, on a log of 100,000 events, each in a new process.

python -m benchmarks.past HOME READER [POSITION]    reads once, and prints what that cost
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from fastapi import Request

from benchmarks.long_log import write_home
from benchmarks.measuring import Cost, environment, medians, report
from slicewright.adapters.checkpoints import MIN_SPACING
from slicewright.adapters.home import Home
from slicewright.client import Client
from slicewright.client.connection import Connection
from slicewright.web.console.routes import console_router

EVENTS = 100_000
POSITIONS = [at - at % MIN_SPACING - 1 for at in (5_000, EVENTS // 2, EVENTS)]
"""Each position is just short of a checkpoint, which is the worst case."""


def past() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = write_home(Path(folder), EVENTS)
        for reader, what in (("state", "`state --at`"), ("why", "`why --at`"), ("console", "The console's first jump")):
            present, *earlier = medians(*(partial(_read_apart, home, reader, at) for at in ("", *POSITIONS)))
            worst = max(cost.seconds for cost in earlier)
            report(f"{what}, over the present", 1_000 * worst, 1_000 * present.seconds, "CPU-ms", at_most=1.5)
        with closing(home.open_stores()) as stores:
            sizes = stores.journal.store.snapshot_sizes()
        print(f"The log has {len(sizes)} checkpoints, of {sum(sizes.values()) / 1e6:.1f} MB in all", flush=True)


def _read_apart(home: Home, reader: str, at: int | str) -> Cost:
    command = [sys.executable, "-m", "benchmarks.past", str(home.path), reader, str(at)]
    return Cost(json.loads(subprocess.check_output(command, env=environment())), 0)


async def _first_page(connection: Connection, at: str) -> None:
    (page,) = (route.endpoint for route in console_router(connection, None).routes if route.path == "/")
    response = page(Request({"type": "http", "path": "/", "query_string": f"at={at}".encode()}))
    assert response.status_code == 200


READERS: dict[str, Callable[[Connection, str], Awaitable[object]]] = {
    "state": lambda connection, at: Client(connection).state(at or None),
    "why": lambda connection, at: Client(connection).why("resident-0", at or None),
    "console": _first_page,
}


async def _read(home: Home, reader: str, at: str) -> float:
    """Measure opening the home and reading it. The time leaves imports out, since they would hide any difference."""
    started = time.process_time()
    await READERS[reader](Connection(home, None), at)
    return time.process_time() - started


if __name__ == "__main__":
    print(asyncio.run(_read(Home(Path(sys.argv[1])), sys.argv[2], "".join(sys.argv[3:]))))
