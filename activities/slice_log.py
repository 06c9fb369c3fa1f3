"""A slice's steps that touch only the log. They run as local activities, and each returns the next step."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from temporalio import activity

from ..domain.controllers.slices import requests
from ..domain.controllers.slices.inputs import CreateRequest, ReconfigureRequest, RepairRequest, SliceRequest
from ..domain.controllers.slices.progress import record_work
from ..domain.controllers.slices.requests import answers
from ..domain.model.slices.spec import Operation
from ..domain.model.transaction import Draft
from .log_writer import ControlPlane
from .slice_steps import Receipt, Step, Ticket, next_step

_R = TypeVar("_R", bound=SliceRequest)


class SliceLog:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane

    @activity.defn(name="request_create")
    async def request_create(self, request: CreateRequest) -> Step:
        return await self._submit(request, requests.request_create, Operation.CREATE)

    @activity.defn(name="request_reconfigure")
    async def request_reconfigure(self, request: ReconfigureRequest) -> Step:
        return await self._submit(request, requests.request_reconfigure, Operation.RECONFIGURE)

    @activity.defn(name="request_repair")
    async def request_repair(self, request: RepairRequest) -> Step:
        return await self._submit(request, requests.request_repair, None if request.automatic else Operation.REPAIR)

    @activity.defn(name="request_delete")
    async def request_delete(self, request: SliceRequest) -> Step:
        return await self._submit(request, requests.request_delete, Operation.DELETE)

    @activity.defn(name="request_resume")
    async def request_resume(self, request: SliceRequest) -> Step:
        return await self._submit(request, requests.request_resume, None)

    @activity.defn(name="record_work")
    async def record_work(self, receipt: Receipt) -> Step:
        await self._plane.write(lambda draft: record_work(draft, receipt.name, receipt.report))
        return await self._next_step(receipt.request_id)

    @activity.defn(name="withdraw_request")
    async def withdraw_request(self, ticket: Ticket) -> Step:
        request = await asyncio.to_thread(self._plane.journal.request, ticket.request_id)
        await self._plane.write(lambda draft: requests.withdraw(draft, ticket.name, request.position))
        return await self._next_step(ticket.request_id)

    @activity.defn(name="check_slice")
    async def check_slice(self, ticket: Ticket) -> Step:
        await self._plane.write()
        return await self._next_step(ticket.request_id)

    async def _submit(
        self, request: _R, decider: Callable[[Draft, _R, str], None], operation: Operation | None
    ) -> Step:
        request_id = request.request_id
        assert request_id is not None
        await self._plane.submit(
            request_id,
            lambda draft: decider(draft, request, request_id),
            lambda logged: answers(logged.event, request, operation),
        )
        return await self._next_step(request_id)

    async def _next_step(self, request_id: str) -> Step:
        journal = self._plane.journal
        return await asyncio.to_thread(lambda: next_step(journal.standing(journal.request(request_id)), request_id))
