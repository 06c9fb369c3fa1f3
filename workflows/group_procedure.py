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
from ..activities.group_steps import GroupProgress, GroupStep, GroupTicket
from ..activities.group_work import GroupWork
from ..domain.controllers.compute.inputs import Command, ResizeRequest, UpdateRequest
from ..domain.core.errors import Failure, InvalidRequest
from ..domain.model.compute.bodies import Json
from ..domain.model.compute.refs import Kind
from .common import on_fabric, on_log, read_request
from .procedure import Procedure

_log = structlog.get_logger()


def read_command(arguments: Sequence[Any], public: type[ResizeRequest | UpdateRequest]) -> Command:
    """The workflow's own argument, or the command that the SDK or an earlier run has made of it."""
    if any(isinstance(argument, dict) and "verb" in argument for argument in arguments):
        return read_request(Command, arguments)
    try:
        return read_request(public, arguments).command()
    except InvalidRequest as error:
        raise application_error(Failure.of(error)) from None


class GroupProcedure(Procedure):
    def __init__(self) -> None:
        super().__init__()
        self._progress = GroupProgress()

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> GroupProgress:
        return self._progress

    async def carry_out(self, command: Command) -> Json:
        return await self._shielded(self._follow(command))

    async def _follow(self, command: Command) -> Json:
        ticket = GroupTicket(command.request_id or "")
        step = await on_log(GroupWork.request_command, command, summary=f"Check and log the request: {command.verb}")
        if command.kind is Kind.INSTANCE and command.verb in ("stop", "delete") and not step.failure:
            step = await on_fabric(GroupWork.end_vm, ticket, summary=f"Tell the fabric to {command.verb} the VM")
        while step.action != "finish":
            self._show(step.progress)
            if self._must_withdraw():
                self._withdrawn = True
                await on_log(GroupWork.withdraw_command, ticket, summary="Pause the rollout, if this drives one")
                raise asyncio.CancelledError  # The reconciler finishes what is in flight.
            if self._history_is_long():
                workflow.continue_as_new(command)  # The next run finds its request in the log, and goes on.
            if step.action == "wave":
                step = await self._wave(ticket, step)
            else:
                await self._await_news(step.progress.step)
                step = await on_log(GroupWork.check_group, ticket, summary="Look at the group again")
        if step.failure:
            self._show(replace(step.progress, step=f"Failed: {step.failure.message}"))
            raise application_error(step.failure)
        self._show(step.progress)
        return step.result or {}

    async def _wave(self, ticket: GroupTicket, step: GroupStep) -> GroupStep:
        if step.held_up:
            await self._pause("Pausing before another try")
        self._woken = False
        try:
            return await on_fabric(GroupWork.work_wave, ticket, summary=step.progress.step)
        except ActivityError as error:
            if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
                raise error.cause from None
        return await on_log(GroupWork.check_group, ticket, summary="Look at the group again")

    def _show(self, progress: GroupProgress) -> None:
        self._progress = progress
        self._make_searchable((GROUP, progress.group))
        counts = f"**{progress.group}**: {progress.up_to_date} of {progress.size} VMs on {progress.goal}"
        lines = [progress.group and f"{counts}, {progress.available} available", progress.step, progress.reason]
        workflow.set_current_details("\n\n".join(filter(None, lines)))
        _log.info(progress.step, group=progress.group, up_to_date=progress.up_to_date, available=progress.available)
