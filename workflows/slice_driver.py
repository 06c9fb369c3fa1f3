"""The procedure that all slice workflows share.

Each logs its request, and then does what the log says until the request has ended. There is no undo
stack: a failure or a cancellation puts a new target in the log, and the same loop drives to that.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

import structlog
from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from ..activities.conventions import ACCELERATOR, POD, PROGRESS_QUERY, SLICE, application_error
from ..activities.slice_fabric import SliceFabric
from ..activities.slice_log import SliceLog
from ..activities.slice_steps import FabricStepInput, Progress, RecordWorkInput, RequestRef, Step
from ..domain.controllers.slices.inputs import SliceRequest
from ..domain.controllers.slices.progress import WorkReport
from ..domain.core.text import counted
from ..domain.views.slices import SliceView
from .common import on_fabric, on_log
from .driver import DriverWorkflow

FabricStep = Callable[..., Awaitable[WorkReport]]
_log = structlog.get_logger()


class SliceDriver(DriverWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._progress = Progress()
        self._name = ""

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> Progress:
        return self._progress

    async def carry_out(self, request: SliceRequest, submit: Callable[..., Awaitable[Step]], summary: str) -> SliceView:
        self._name = request.name
        return await self._shielded(self._follow(request, submit, summary))

    async def _follow(self, request: SliceRequest, submit: Callable[..., Awaitable[Step]], summary: str) -> SliceView:
        request_ref = RequestRef(request.name, request.request_id or "")
        step = await on_log(submit, request, summary=summary)
        while step.action != "finish":
            self._index(step)
            if self._must_withdraw():
                self._withdrawn = True
                step = await on_log(SliceLog.withdraw_request, request_ref, summary="Withdraw the cancelled request")
            elif self._history_is_long():
                workflow.continue_as_new(request)
            elif step.action == "wait":
                await self._wait(step)
                step = await on_log(SliceLog.check_slice, request_ref, summary="Look at the slice again")
            else:
                report = await (self._form(step) if step.action == "form" else self._clear(step))
                step = await self._record(request_ref, report)
        return self._finish(step)

    async def _form(self, step: Step) -> WorkReport:
        plan = [(SliceFabric.stop_vms, "Stop the VMs on the hardware that it leaves")] if step.vacated_chips else []
        wiring = f"Wire {counted(step.wired_cubes, 'cube')}, and run" if step.wired_cubes else "Run"
        plan.append((SliceFabric.program_switches, f"{wiring} the preflight"))
        plan.append((SliceFabric.start_vms, f"Start {counted(step.vm_count, 'VM')}"))
        return await self._on_fabric(step, plan)

    async def _clear(self, step: Step) -> WorkReport:
        plan = [(SliceFabric.stop_vms, "Stop the VMs")]
        if step.wired_cubes:
            plan.append((SliceFabric.program_switches, f"Release the circuits of {counted(step.wired_cubes, 'cube')}"))
        return await self._on_fabric(step, plan)

    async def _on_fabric(self, step: Step, plan: Sequence[tuple[FabricStep, str]]) -> WorkReport:
        for activity, summary in plan:
            self._show(step, summary)
            report = await self._call(step, activity, summary)
            if report.result != "done":
                return report
        return WorkReport(step.generation, "done")

    async def _call(self, step: Step, activity: FabricStep, summary: str) -> WorkReport:
        running = on_fabric(activity, FabricStepInput(self._name, step.generation), summary=summary)
        await workflow.wait_condition(
            lambda: running.done() or self._must_withdraw() or self._latest_generation > step.generation
        )
        if not running.done():
            running.cancel()  # Its command may still land. The next generation fences it out.
        try:
            return await running
        except ActivityError as error:
            if isinstance(error.cause, ApplicationError) and error.cause.type != "StorageBusy":
                return WorkReport(step.generation, "fabric-failed", error.cause.message)
        except asyncio.CancelledError:
            if not running.done():
                raise
        # Cancelled, or its workers died: that says nothing against the hardware.
        return WorkReport(step.generation, "overtaken")

    async def _record(self, request_ref: RequestRef, report: WorkReport) -> Step:
        summary = "Record the result" if report.result == "done" else "Record the setback, and plan again"
        step = await on_log(
            SliceLog.record_work, RecordWorkInput(request_ref.name, request_ref.request_id, report), summary=summary
        )
        if step.action in ("form", "clear") and step.generation == report.generation:
            self._show(step, "Pausing before another try")
            await self._pause(self._progress.step)
        return step

    async def _wait(self, step: Step) -> None:
        if self._withdrawn:
            raise asyncio.CancelledError  # What is left is not this request's to finish.
        self._show(step, "Waiting for capacity" if step.is_driver else "Following the workflow that drives the slice")
        await self._await_news(self._progress.step)

    def _finish(self, step: Step) -> SliceView:
        self._index(step)
        self._show(step, f"Failed: {step.failure.message}" if step.failure else "Done")
        if step.failure:
            raise asyncio.CancelledError if self._withdrawn else application_error(step.failure)
        assert step.result is not None
        return step.result

    def _show(self, step: Step, doing: str) -> None:
        self._progress = Progress(self._name, step.state, step.generation, doing, step.reason)
        lines = [f"**{self._name}** is {step.state}, generation {step.generation}"] if step.state else []
        lines += [f"{step.shape} on {step.place}"] if step.place else []
        workflow.set_current_details("\n\n".join(filter(None, [*lines, step.reason, doing])))
        _log.info(doing, slice=self._name, generation=step.generation)

    def _index(self, step: Step) -> None:
        self._make_searchable((SLICE, self._name), (POD, step.pod), (ACCELERATOR, step.accelerator))
