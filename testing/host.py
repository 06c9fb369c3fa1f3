"""The process that runs a pytest session's stacks, one at a time.

A worker needs a tracer provider and logging of its own, so it cannot share a process with the user's tests. Each line
of input is an order for a stack, or `null` to end that stack, and gets a line of JSON in answer. However pytest ends,
the system closes the input, and this process then stops the stack and removes its folder.
"""

import asyncio
import gc
import json
import os
import shutil
import sys
import tempfile
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..adapters.fleet_file import read_fleet
from ..adapters.settings import Settings
from ..domain.core.errors import SlicewrightError
from ..domain.hardware.delays import check_time_scale
from ..workers.logs import configure_logs
from ..workers.stack import StackOptions
from ..workers.tasks import first_to_end, told_to_stop
from ..workers.telemetry import configure_telemetry
from ..workers.temporary import temporary_stack


async def _read_orders(orders: asyncio.Queue[Any]) -> None:
    lines = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async for line in lines:
        orders.put_nowait(json.loads(line))


async def _fill_orders(orders: asyncio.Queue[Any], settings: Settings) -> None:
    while True:
        order = await orders.get()
        async with AsyncExitStack() as opened:
            try:
                running = await opened.enter_async_context(temporary_stack(settings, _options(order)))
            except SlicewrightError as error:
                _answer(error=str(error))
                continue
            _answer(home=str(running.home.path), **asdict(running.stack.addresses))
            await orders.get()
        _answer()


def _options(order: dict[str, Any]) -> StackOptions:
    scale = check_time_scale(order["time_scale"], "time_scale")
    return StackOptions(
        read_fleet(Path(order["fleet"]) if order["fleet"] else None, order["pods"], order["pools"]), scale
    )


def _answer(**fields: str) -> None:
    print(json.dumps(fields), flush=True)


async def _serve() -> None:
    settings, orders = Settings(log_format="text"), asyncio.Queue[Any]()
    configure_logs(settings)
    configure_telemetry("slicewright-pytest")
    await first_to_end(told_to_stop(), _read_orders(orders), _fill_orders(orders, settings))


def main(folder: str) -> None:
    gc.freeze()  # What the imports made stays, so neither the tests nor the exit should wait for a search of it.
    tempfile.tempdir = os.environ["TMPDIR"] = folder
    try:
        asyncio.run(_serve())
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
