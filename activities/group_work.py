"""A group's steps. Each returns the next one."""

import asyncio
from dataclasses import replace

from temporalio import activity

from ..adapters.fabric.protocol import FabricError
from ..domain.controllers.compute.inputs import Command
from ..domain.controllers.compute.requests import answers, request_command, withdraw_command
from ..domain.controllers.compute.wakeups import busy_slices
from ..domain.controllers.slices.progress import WorkReport, record_work
from ..domain.model.compute.events import ComputeEvent, VmEndRequested
from ..domain.model.slices.desired_state import Target, target_of
from ..domain.model.transaction import Draft
from .fabric_commands import FabricCommands
from .group_steps import GroupStep, GroupTicket, next_group_step
from .log_writer import ControlPlane

MAX_WAVE_SLICES = 500
COMMAND_ATTEMPTS = 4
FIRST_RETRY_SECONDS = 0.2


class GroupWork:
    def __init__(self, plane: ControlPlane, commands: FabricCommands) -> None:
        self._plane = plane
        self._journal = plane.journal
        self._commands = commands

    @activity.defn(name="request_command")
    async def request_command(self, command: Command) -> GroupStep:
        request_id = command.request_id
        assert request_id is not None
        await self._plane.submit(
            request_id,
            lambda draft: request_command(draft, command, request_id),
            lambda logged: answers(logged.event, command),
        )
        return await self._next_step(request_id)

    @activity.defn(name="check_group")
    async def check_group(self, ticket: GroupTicket) -> GroupStep:
        await self._plane.write()
        return await self._next_step(ticket.request_id)

    @activity.defn(name="withdraw_command")
    async def withdraw_command(self, ticket: GroupTicket) -> GroupStep:
        request = await asyncio.to_thread(self._journal.request, ticket.request_id)

        def unless_ended(draft: Draft) -> None:
            if not self._journal.group_standing(request).ended:  # Else it would pause the update that superseded it.
                withdraw_command(draft, request)

        await self._plane.write(unless_ended)
        return await self._next_step(ticket.request_id)

    @activity.defn(name="end_vm")
    async def end_vm(self, ticket: GroupTicket) -> GroupStep:
        def tell_the_fabric() -> None:
            order = self._journal.store.read(self._journal.request(ticket.request_id).position, limit=1)[0].event
            assert isinstance(order, VmEndRequested)
            self._plane.fabric.end_vm(order.slice, order.generation, order.ref.name, delete=order.deleted)

        await asyncio.to_thread(tell_the_fabric)
        return await self.check_group(ticket)

    @activity.defn(name="work_wave")
    async def work_wave(self, ticket: GroupTicket) -> GroupStep:
        """Do all of the group's fabric work at once, and record it in one append, which plans the next wave."""
        return await self._commands.with_heartbeats(self._wave(ticket.request_id))

    async def _wave(self, request_id: str) -> GroupStep:
        asked = (await asyncio.to_thread(self._journal.request, request_id)).event
        assert isinstance(asked, ComputeEvent)
        slices = busy_slices(await asyncio.to_thread(self._journal.current)).get(asked.ref.path, [])[:MAX_WAVE_SLICES]
        reports = await asyncio.gather(*(self._reach(target_of(slice_)) for slice_ in slices))

        def record_all(draft: Draft) -> None:
            for slice_, report in zip(slices, reports, strict=True):
                record_work(draft, slice_.name, report)

        await self._plane.write(record_all)
        held_up = bool(reports) and all(report.result == "fabric-failed" for report in reports)
        return replace(await self._next_step(request_id), held_up=held_up)

    async def _reach(self, target: Target) -> WorkReport:
        """Retried here, so that one VM's trouble does not repeat the wave."""
        reason = ""
        for attempt in range(COMMAND_ATTEMPTS):
            await asyncio.sleep(FIRST_RETRY_SECONDS * 2 ** (attempt - 1) if attempt else 0)
            try:
                return await self._commands.report_of(self._commands.reach, target)
            except FabricError as error:
                reason = str(error)
        return WorkReport(target.generation, "fabric-failed", reason)

    async def _next_step(self, request_id: str) -> GroupStep:
        def read() -> GroupStep:
            request, fleet = self._journal.request(request_id), self._journal.current()
            standing = self._journal.group_standing(request)
            return next_group_step(self._journal.current() if standing.ended else fleet, request, standing)

        return await asyncio.to_thread(read)
