"""How long a stopping worker waits for the activities that it has begun."""

import asyncio
from datetime import timedelta
from typing import Any

from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor


class Drain(Interceptor):
    def __init__(self, seconds: float = 0) -> None:
        self.timeout = timedelta(seconds=seconds)
        self._running: set[asyncio.Task[Any]] = set()

    def skip(self) -> None:
        """Cancel the running activities. With no Temporal to report to, waiting would only delay the reconnection."""
        for task in self._running:
            task.cancel()

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Tracker(next, self._running)


class _Tracker(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, running: set[asyncio.Task[Any]]) -> None:
        super().__init__(next)
        self._running = running

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        task = asyncio.current_task()
        assert task is not None
        self._running.add(task)
        try:
            return await super().execute_activity(input)
        finally:
            self._running.discard(task)
