"""Reaching the workflows that drive slices and groups, and starting those that are missing."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowHandle
from temporalio.common import Priority, WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from ..domain.controllers.controller import PendingWork
from ..domain.core.events import Driver
from .conventions import TASK_QUEUE, TASK_TIMEOUT, URGENT, WAKE_SIGNAL, as_summary, searchable_by
from .runs import RPC_TIMEOUT, request_id_of

CONCURRENT_CALLS = 16
MAX_REMEMBERED_SIGNALS = 100_000


def repairs_first(work: PendingWork) -> bool:
    return not work.is_repair


class Drivers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._signalled: set[tuple[str, int]] = set()
        """A workflow is told of a position once. More signals would only grow the history of one that is held up."""

    async def live_run(self, driver: Driver) -> WorkflowHandle[Any, Any] | None:
        """Return the open run that works on the driver's request, if there is one.

        That may be a successor of the logged run, which retention may have deleted. The workflow id alone is not
        enough, since it may have been reused, or belong to a cron that has fired again.
        """
        latest = await self._describe(driver.run.workflow_id)
        if latest is None or latest.status is not WorkflowExecutionStatus.RUNNING:
            return None
        is_on_it = (
            latest.run_id == driver.run.run_id
            or await request_id_of(self._client, latest.id, latest.run_id) == driver.request_id
        )
        return self._client.get_workflow_handle(latest.id, run_id=latest.run_id) if is_on_it else None

    async def ensure_drivers(self, pending: Iterable[PendingWork]) -> list[bool | None]:
        """Make sure that a workflow is on each piece of work, repairs first.

        Return for each whether one had to be started, or None if Temporal did not answer. That work stays pending, so
        the watchers come back to it.
        """
        slots = asyncio.Semaphore(CONCURRENT_CALLS)

        async def ensure(work: PendingWork) -> bool | None:
            async with slots:
                with suppress(RPCError):
                    return await self._ensure_driver(work)

        return await asyncio.gather(*map(ensure, sorted(pending, key=repairs_first)))

    async def _ensure_driver(self, work: PendingWork) -> bool:
        run = work.driver and await self.live_run(work.driver)
        news = (run.id if run else work.workflow_id, work.position)
        must_signal = news not in self._signalled and (work.needs_waking or not run)
        if not run:
            await self._client.start_workflow(
                work.workflow,
                work.argument,
                id=work.workflow_id,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                task_queue=TASK_QUEUE,
                task_timeout=TASK_TIMEOUT,
                start_signal=WAKE_SIGNAL if must_signal else None,  # The workflow may be running already, and asleep.
                start_signal_args=[work.generation] if must_signal else [],
                priority=URGENT if work.is_repair else Priority.default,
                static_summary=as_summary(work.summary),
                static_details="Started by the reconciler.",
                search_attributes=searchable_by(work.slice) if work.slice else None,
                rpc_timeout=RPC_TIMEOUT,
            )
        elif must_signal:
            await run.signal(WAKE_SIGNAL, work.generation, rpc_timeout=RPC_TIMEOUT)
        if must_signal:
            if len(self._signalled) >= MAX_REMEMBERED_SIGNALS:
                self._signalled.clear()
            self._signalled.add(news)
        return not run

    async def wake(self, driver: Driver, generation: int) -> None:
        """Signal a workflow to read the log again.

        If the signal is lost, its timer or the reconciler makes up for it.
        """
        with suppress(RPCError):
            if run := await self.live_run(driver):
                await run.signal(WAKE_SIGNAL, generation, rpc_timeout=RPC_TIMEOUT)

    async def _describe(self, workflow_id: str) -> WorkflowExecutionDescription | None:
        try:
            return await self._client.get_workflow_handle(workflow_id).describe(rpc_timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return None
            raise
