"""Reaching the workflows that drive slices, and starting those that are missing."""

from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from ..domain.slices.attention import detached_id, needs_waking
from ..domain.slices.spec import Operation, RepairRequest, SliceRequest
from ..domain.slices.state import Driver, Slice, driver_of
from .conventions import TASK_QUEUE, TASK_TIMEOUT, WAKE_SIGNAL, searchable_by

RPC_TIMEOUT = timedelta(seconds=5)


class Drivers:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def is_running(self, driver: Driver) -> bool:
        # By run, since a closed workflow's id may since have been used for something else.
        handle = self._client.get_workflow_handle(driver.run.workflow_id, run_id=driver.run.run_id)
        try:
            return (await handle.describe(rpc_timeout=RPC_TIMEOUT)).status is WorkflowExecutionStatus.RUNNING
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return False
            raise

    async def attend(self, slice_: Slice) -> bool:
        """See that a workflow is driving the slice. Return whether that took a new one."""
        if (driver := driver_of(slice_)) and await self.is_running(driver):
            if needs_waking(slice_):
                await self.wake(driver, slice_.generation)
            return False
        if slice_.operation is Operation.REPAIR:
            workflow, request = "RepairSlice", RepairRequest(name=slice_.name, automatic=True)
            summary = f"Repair {slice_.name}"
        else:
            workflow, request = "ResumeSlice", SliceRequest(name=slice_.name)
            summary = f"Finish the {slice_.operation} operation on {slice_.name}"
        await self._client.start_workflow(
            workflow,
            request.model_dump(exclude_defaults=True),
            id=detached_id(slice_),
            task_queue=TASK_QUEUE,
            task_timeout=TASK_TIMEOUT,
            start_signal=WAKE_SIGNAL,  # In case it runs already, and sleeps.
            start_signal_args=[slice_.generation],
            static_summary=summary,
            static_details=f"Started by the reconciler{': ' if slice_.reason else ''}{slice_.reason}",
            search_attributes=searchable_by(slice_.name),
            rpc_timeout=RPC_TIMEOUT,
        )
        return True

    async def wake(self, driver: Driver, generation: int) -> None:
        """Have the driver look at the log again. If this is lost, its own timer or the reconciler makes up for it."""
        handle = self._client.get_workflow_handle(driver.run.workflow_id, run_id=driver.run.run_id)
        with suppress(RPCError):
            await handle.signal(WAKE_SIGNAL, generation, rpc_timeout=RPC_TIMEOUT)
