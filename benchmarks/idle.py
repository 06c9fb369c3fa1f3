"""What a stack costs while its fleet is at rest."""

import asyncio
import time
from statistics import median

import psutil

from benchmarks.measuring import RUNS, report, verdict
from benchmarks.running_stack import RunningStack, running_stack

SLICES, SETTLING_SECONDS, WINDOW_SECONDS = 10, 5, 8


def idle() -> None:
    asyncio.run(_watch())


async def _watch() -> None:
    async with running_stack("tpu7x", with_bare=False) as stack:
        for number in range(SLICES):
            await stack.client.slices.create(f"resting-{number}", "tpu7x", "4x4x8")
        await asyncio.sleep(SETTLING_SECONDS)
        before = await _written(stack)
        processes = [stack.up, *stack.up.children(recursive=True)]
        own, whole = map(median, zip(*[await _shares_of_a_core(processes) for _ in range(RUNS)], strict=True))
        report("Idle server and worker, over one core", 1_000 * whole, 1_000, "CPU-ms a second", at_most=0.03)
        print(f"Of that, the worker and the HTTP server: {1_000 * own:.1f} CPU-ms a second", flush=True)
        history, events = (now - then for now, then in zip(await _written(stack), before, strict=True))
        verdict(f"New history events: {history}. New log events: {events}", "none", is_met=not (history or events))


async def _shares_of_a_core(processes: list[psutil.Process]) -> tuple[float, float]:
    """Return the share of a core that the first process uses, and the share that all of them use."""
    started, before = time.perf_counter(), [sum(each.cpu_times()[:2]) for each in processes]
    await asyncio.sleep(WINDOW_SECONDS)
    used = [sum(each.cpu_times()[:2]) - then for each, then in zip(processes, before, strict=True)]
    seconds = time.perf_counter() - started
    return used[0] / seconds, sum(used) / seconds


async def _written(stack: RunningStack) -> tuple[int, int]:
    runs = [
        stack.temporal.get_workflow_handle(run.id, run_id=run.run_id) async for run in stack.temporal.list_workflows()
    ]
    return sum([(await run.describe()).history_length for run in runs]), (await stack.client.state()).position
