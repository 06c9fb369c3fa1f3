"""A worker for the baseline workflow B, with Temporal's defaults, and no tracing or logging.

python -m benchmarks.bare_worker HOST:PORT
"""

import asyncio
import gc
import sys

from temporalio.client import Client
from temporalio.worker import Worker

from benchmarks.bare_workflow import TASK_QUEUE, Bare, nothing

GC_THRESHOLD = 20_000


async def work(address: str) -> None:
    worker = Worker(await Client.connect(address), task_queue=TASK_QUEUE, workflows=[Bare], activities=[nothing])
    print("ready", flush=True)
    await worker.run()


if __name__ == "__main__":
    gc.set_threshold(GC_THRESHOLD)  # slicewright's worker uses the same threshold.
    asyncio.run(work(sys.argv[1]))
