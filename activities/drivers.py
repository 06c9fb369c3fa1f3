"""Reaching the workflows that drive slices and groups, and starting those that are missing."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowHandle
from temporalio.service import RPCError, RPCStatusCode

from ..domain.controllers.controller import PendingWork
from ..domain.core.events import Driver
from .conventions import TASK_QUEUE, TASK_TIMEOUT, WAKE_SIGNAL, as_summary, searchable_by

RPC_TIMEOUT = timedelta(seconds=5)


class Drivers:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def live_run(self, driver: Driver) -> WorkflowHandle[Any, Any] | None:
        """Return the driver's run if it is open, or its successor after a reset or a continue-as-new.

        The workflow id alone is not enough, since it may have been reused.
        """
        logged = await self._describe(driver.run.workflow_id, driver.run.run_id)
        found = logged
        if logged and logged.status is not WorkflowExecutionStatus.RUNNING:
            found = await self._describe(driver.run.workflow_id, None)
        if not logged or not found or found.status is not WorkflowExecutionStatus.RUNNING:
            return None
        is_same_chain = found.raw_info.first_run_id == logged.raw_info.first_run_id
        return self._client.get_workflow_handle(found.id, run_id=found.run_id) if is_same_chain else None

    async def ensure_driver(self, work: PendingWork) -> bool:
        """Make sure that a workflow is on the pending work. Return whether one had to be started."""
        if work.driver and (run := await self.live_run(work.driver)):
            if work.needs_waking:
                await run.signal(WAKE_SIGNAL, work.generation, rpc_timeout=RPC_TIMEOUT)
            return False
        await self._client.start_workflow(
            work.workflow,
            work.argument,
            id=work.workflow_id,
            task_queue=TASK_QUEUE,
            task_timeout=TASK_TIMEOUT,
            start_signal=WAKE_SIGNAL,  # The workflow may be running already, and asleep.
            start_signal_args=[work.generation],
            static_summary=as_summary(work.summary),
            static_details="Started by the reconciler.",
            search_attributes=searchable_by(work.slice) if work.slice else None,
            rpc_timeout=RPC_TIMEOUT,
        )
        return True

    async def wake(self, driver: Driver, generation: int) -> None:
        """Signal a workflow to read the log again.

        If the signal is lost, its timer or the reconciler makes up for it.
        """
        with suppress(RPCError):
            if run := await self.live_run(driver):
                await run.signal(WAKE_SIGNAL, generation, rpc_timeout=RPC_TIMEOUT)

    async def _describe(self, workflow_id: str, run_id: str | None) -> WorkflowExecutionDescription | None:
        try:
            return await self._client.get_workflow_handle(workflow_id, run_id=run_id).describe(rpc_timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return None
            raise
