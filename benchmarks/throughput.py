"""Many callers at once, on two workers, against the same load of the baseline workflow B."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median

from benchmarks.histories import activities_of
from benchmarks.measuring import RUNS, report, verdict
from benchmarks.running_stack import running_stack

CREATES, CALLERS, WARM_UPS = 200, 50, 20


def throughput() -> None:
    asyncio.run(_compare())


async def _compare() -> None:
    # The fleet has room for every run's slices, so no time goes on deleting them. Later runs meet a fuller fleet.
    async with running_stack("tpu7x,count=9", workers=2) as stack:
        workflow_ids: list[str] = []

        async def create(run: int, number: int) -> None:
            handle = await stack.client.slices.start_create(f"run{run}-{number}", "tpu7x", "4x4x8")
            workflow_ids.append(handle.id)
            await handle.result()

        async def both(run: int, calls: int) -> tuple[float, float]:
            ours, bare = await _rate(partial(create, run), calls), await _rate(lambda _: stack.run_bare(), calls)
            if calls == CREATES:  # This is the longest measure, so it prints its progress.
                print(f"Run {run + 1}: {ours:.3g} creates and {bare:.3g} of B a second", file=sys.stderr)
            return ours, bare

        await both(RUNS, WARM_UPS)
        ours, bare = map(median, zip(*[await both(run, CREATES) for run in range(RUNS)], strict=True))
        report("200 creates by 50 callers, over B's rate", ours, bare, "a second", at_least=0.75)
        troubled = sum([(await activities_of(stack.temporal, each)).troubled for each in workflow_ids])
        verdict(f"Failed or retried activities in {len(workflow_ids)} creates: {troubled}", "none", is_met=not troubled)


async def _rate(call: Callable[[int], Awaitable[None]], calls: int) -> float:
    numbers = iter(range(calls))

    async def caller() -> None:
        for number in numbers:
            await call(number)

    started = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(CALLERS)))
    return calls / (time.perf_counter() - started)
