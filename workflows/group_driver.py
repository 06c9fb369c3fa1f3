"""The procedure that all group workflows share: log the command, then work in waves until it has ended.

The log decides what each wave holds, within the group's budgets. A wave is one activity, however many VMs it has.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import structlog
from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from ..activities.conventions import GROUP, PROGRESS_QUERY, application_error
from ..activities.group_steps import GroupProgress, GroupRequestRef, GroupStep
from ..activities.group_work import GroupWork
from ..domain.controllers.compute.inputs import ComputeCall, ResizeRequest, UpdateRequest
from ..domain.core.errors import Failure, InvalidRequest
from ..domain.model.compute.bodies import Json
from ..domain.model.compute.refs import Kind
from .common import on_fabric, on_log, read_request
from .driver import DriverWorkflow

_log = structlog.get_logger()


def read_call(arguments: Sequence[Any], public: type[ResizeRequest | UpdateRequest]) -> ComputeCall:
    """The workflow's own argument, or the command that the SDK or an earlier run has made of it."""
    if any(isinstance(argument, dict) and "verb" in argument for argument in arguments):
        return read_request(ComputeCall, arguments)
    try:
        return read_request(public, arguments).call()
    except InvalidRequest as error:
        raise application_error(Failure.of(error)) from None


class GroupDriver(DriverWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._progress = GroupProgress()

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> GroupProgress:
        return self._progress

    async def carry_out(self, call: ComputeCall) -> Json:
        return await self._shielded(self._follow(call))

    async def _follow(self, call: ComputeCall) -> Json:
        request_ref = GroupRequestRef(call.request_id or "")
        step = await on_log(GroupWork.request_call, call, summary=f"Check and log the request: {call.verb}")
        if call.kind is Kind.INSTANCE and call.verb in ("stop", "delete") and not step.failure:
            step = await on_fabric(GroupWork.end_vm, request_ref, summary=f"Tell the fabric to {call.verb} the VM")
        while step.action != "finish":
            self._show(step.progress)
            if self._must_withdraw():
                self._withdrawn = True
                await on_log(GroupWork.withdraw_call, request_ref, summary="Pause the rollout, if this drives one")
                raise asyncio.CancelledError  # The reconciler finishes what is in flight.
            if self._history_is_long():
                workflow.continue_as_new(call)  # The next run finds its request in the log, and goes on.
            if step.action == "wave":
                step = await self._wave(request_ref, step)
            else:
                await self._await_news(step.progress.step)
                step = await on_log(GroupWork.check_group, request_ref, summary="Look at the group again")
        if step.failure:
            self._show(replace(step.progress, step=f"Failed: {step.failure.message}"))
            raise application_error(step.failure)
        self._show(step.progress)
        return step.result or {}

    async def _wave(self, request_ref: GroupRequestRef, step: GroupStep) -> GroupStep:
        if step.held_up:
            await self._pause("Pausing before another try")
        self._woken = False
        try:
            return await on_fabric(GroupWork.work_wave, request_ref, summary=step.progress.step)
        except ActivityError as error:
            if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
                raise error.cause from None
        return await on_log(GroupWork.check_group, request_ref, summary="Look at the group again")

    def _show(self, progress: GroupProgress) -> None:
        self._progress = progress
        self._make_searchable((GROUP, progress.group))
        counts = f"**{progress.group}**: {progress.up_to_date} of {progress.size} VMs on {progress.goal}"
        lines = [progress.group and f"{counts}, {progress.available} available", progress.step, progress.reason]
        workflow.set_current_details("\n\n".join(filter(None, lines)))
        _log.info(progress.step, group=progress.group, up_to_date=progress.up_to_date, available=progress.available)
