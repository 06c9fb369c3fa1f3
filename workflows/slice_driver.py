"""The moves from which each slice workflow writes its runbook.

A workflow logs its request, and then does what the log says until the request has ended. There is no undo stack. A
failure or a cancellation puts a new desired state in the log, and the workflow drives to that in the same way.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

import structlog
from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from ..activities.conventions import ACCELERATOR, POD, PROGRESS_QUERY, SLICE, application_error
from ..activities.fabric_steps import FabricStep, StepFailed
from ..activities.slice_fabric import SliceFabric
from ..activities.slice_log import SliceLog
from ..activities.slice_steps import FabricStepInput, Progress, RecordWorkInput, RequestRef, Step
from ..domain.controllers.slices.inputs import SliceRequest
from ..domain.controllers.slices.progress import WorkReport
from ..domain.views.answers import as_recorded
from ..domain.views.slices import SliceView
from .common import on_fabric, on_log, show_details
from .driver import DriverWorkflow

_ACTIVITIES: dict[FabricStep, Callable[..., Awaitable[WorkReport]]] = {
    "stop_vms": SliceFabric.stop_vms,
    "program_switches": SliceFabric.program_switches,
    "start_vms": SliceFabric.start_vms,
}
_log = structlog.get_logger()


class SliceDriver(DriverWorkflow):
    _request: SliceRequest
    _ref: RequestRef
    _step: Step
    """This is what the log last said to do next."""

    def __init__(self) -> None:
        super().__init__()
        self._progress = Progress()
        self._repair = ""

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> Progress:
        return self._progress

    async def submit(self, activity: Callable[..., Awaitable[Step]], request: SliceRequest, summary: str) -> None:
        self._request, self._ref = request, RequestRef(request.name, request.request_id or "")
        self._step = await on_log(activity, request, summary=summary)

    async def wait_for_work(self) -> Step | None:
        """Wait until the fabric has work for this workflow. Return None once the request has ended.

        The wait may be for capacity, or for another workflow that drives the same change.
        """
        while self._step.action != "finish":
            self._note(self._step.witness)
            self._index()
            if self._must_withdraw():
                self._withdrawn = True
                self._step = await on_log(
                    SliceLog.withdraw_request, self._ref, summary="Withdraw the cancelled request"
                )
            elif self._history_is_long():
                if self._withdrawn:  # A new run would not know of the cancellation. The reconciler takes over.
                    raise asyncio.CancelledError
                workflow.continue_as_new(self._request)  # The next run finds its request in the log, and goes on.
            elif self._step.action != "wait":
                return self._step
            elif self._withdrawn:
                # The request is withdrawn, so its workflow does not wait for what is left of the change.
                raise asyncio.CancelledError
            else:
                is_driver = self._step.is_driver
                self._show("Waiting for capacity" if is_driver else "Following the workflow that drives the slice")
                await self._await_news(self._progress.step)
                self._step = await on_log(SliceLog.check_slice, self._ref, summary="Look at the slice again")
        return None

    async def run_step(self, name: FabricStep, summary: str) -> None:
        """Run one step as an activity. A newer generation of the slice, or a cancellation, cuts the wait short."""
        generation, repair = self._step.generation, self._step.repair
        self._show(summary)
        shown = f"Repair: {summary} ({repair})" if repair else summary
        running = on_fabric(_ACTIVITIES[name], FabricStepInput(self._ref.name, generation), summary=shown)
        await workflow.wait_condition(
            lambda: running.done() or self._must_withdraw() or self._latest_generation > generation
        )
        if not running.done():
            running.cancel()  # Its command may still land. The next generation fences it out.
        # If the activity was cancelled, or its workers died, that says nothing against the hardware.
        report = WorkReport(generation, "overtaken")
        try:
            report = await running
        except ActivityError as error:
            if isinstance(error.cause, ApplicationError) and error.cause.type != "StorageBusy":
                report = WorkReport(generation, "fabric-failed", error.cause.message)
        except asyncio.CancelledError:
            if not running.done():
                raise
        if report.result != "done":
            raise StepFailed(report)

    async def record(self, report: WorkReport) -> None:
        summary = "Record the result" if report.result == "done" else "Record the setback, and plan again"
        work = RecordWorkInput(self._ref.name, self._ref.request_id, report)
        self._step = await on_log(SliceLog.record_work, work, summary=summary)
        if self._step.action in ("form", "clear") and self._step.generation == report.generation:
            self._show("Pausing before another try")
            await self._pause(self._progress.step)

    def outcome(self) -> SliceView:
        step = self._step
        self._note(step.witness)
        self._index()
        self._show(f"Failed: {step.failure.message}" if step.failure else "Done")
        if step.failure:
            failure = as_recorded(step.failure) if self._is_recorded else step.failure
            raise asyncio.CancelledError if self._withdrawn else application_error(failure)
        assert step.result is not None
        return replace(step.result, recorded=self._is_recorded)

    def _show(self, doing: str) -> None:
        name, step = self._ref.name, self._step
        self._progress = Progress(name, step.state, step.generation, doing, step.reason)
        self._repair = step.repair or self._repair  # A finished run still says what it repaired.
        lines = [
            step.state and f"**{name}** is {step.state}, generation {step.generation}",
            step.place and f"{step.shape} on {step.place}",
            self._repair and f"Repair: {self._repair}",
            step.reason,
            doing,
        ]
        show_details(*lines, recorded=self._is_recorded)
        _log.info(doing, slice=name, generation=step.generation)

    def _index(self) -> None:
        self._make_searchable((SLICE, self._ref.name), (POD, self._step.pod), (ACCELERATOR, self._step.accelerator))
