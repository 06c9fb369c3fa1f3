"""A slice's steps that touch only the log. They run as local activities, and each returns the next step."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from temporalio import activity

from ..domain.errors import StorageError
from ..domain.events import Record
from ..domain.fleet import Draft
from ..domain.slices import requests
from ..domain.slices.outcome import answers
from ..domain.slices.progress import record_work
from ..domain.slices.spec import CreateRequest, Operation, ReconfigureRequest, RepairRequest, SliceRequest
from ..domain.slices.state import Driver, driver_of
from .drivers import Drivers
from .plane import ControlPlane
from .steps import Receipt, Step, Ticket, next_step

_R = TypeVar("_R", bound=SliceRequest)


class SliceLog:
    def __init__(self, plane: ControlPlane, drivers: Drivers) -> None:
        self._plane = plane
        self._drivers = drivers

    @activity.defn
    async def request_create(self, request: CreateRequest) -> Step:
        return await self._submit(request, requests.request_create, Operation.CREATE)

    @activity.defn
    async def request_reconfigure(self, request: ReconfigureRequest) -> Step:
        return await self._submit(request, requests.request_reconfigure, Operation.RECONFIGURE)

    @activity.defn
    async def request_repair(self, request: RepairRequest) -> Step:
        return await self._submit(request, requests.request_repair, None if request.automatic else Operation.REPAIR)

    @activity.defn
    async def request_delete(self, request: SliceRequest) -> Step:
        return await self._submit(request, requests.request_delete, Operation.DELETE)

    @activity.defn
    async def request_resume(self, request: SliceRequest) -> Step:
        return await self._submit(request, requests.request_resume, None)

    @activity.defn
    async def record_work(self, receipt: Receipt) -> Step:
        await self._plane.write(lambda draft: record_work(draft, receipt.name, receipt.report))
        return await self._next_step(receipt.request_id)

    @activity.defn
    async def withdraw_request(self, ticket: Ticket) -> Step:
        request = await asyncio.to_thread(self._request, ticket.request_id)
        await self._plane.write(lambda draft: requests.withdraw(draft, ticket.name, request.position))
        return await self._next_step(ticket.request_id)

    @activity.defn
    async def check_slice(self, ticket: Ticket) -> Step:
        await self._plane.write()
        return await self._next_step(ticket.request_id)

    async def _submit(
        self, request: _R, decider: Callable[[Draft, _R, str], None], operation: Operation | None
    ) -> Step:
        request_id = request.request_id
        assert request_id is not None
        displaced: list[Driver] = []

        def decide(draft: Draft) -> None:
            before = driver_of(draft.fleet.slices.get(request.name))
            decider(draft, request, request_id)
            displaced[:] = [before] if before and before != driver_of(draft.fleet.slices.get(request.name)) else []

        await self._plane.submit(request_id, decide, lambda logged: answers(logged.event, request, operation))
        step = await self._next_step(request_id)
        for driver in displaced:
            await self._drivers.wake(driver, step.generation)
        return step

    async def _next_step(self, request_id: str) -> Step:
        return await asyncio.to_thread(
            lambda: next_step(self._plane.journal.standing(self._request(request_id)), request_id)
        )

    def _request(self, request_id: str) -> Record:
        request = self._plane.journal.store.find_request(request_id)
        if request is None:
            raise StorageError(f"The log no longer has request {request_id}. Was it restored from a backup?")
        return request
