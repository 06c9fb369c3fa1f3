"""A slice's steps that touch only the log. They run as local activities, and each returns the next step."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from temporalio import activity

from ..domain.controllers.slices import requests
from ..domain.controllers.slices.inputs import CreateRequest, ReconfigureRequest, RepairRequest, SliceRequest
from ..domain.controllers.slices.progress import record_work
from ..domain.controllers.slices.requests import answers
from ..domain.model.slices.spec import ChangeKind
from ..domain.model.transaction import Transaction
from .log_writer import LogWriter
from .slice_steps import RecordWorkInput, RequestRef, Step, next_step

_R = TypeVar("_R", bound=SliceRequest)


class SliceLog:
    def __init__(self, writer: LogWriter) -> None:
        self._writer = writer

    @activity.defn(name="request_create")
    async def request_create(self, request: CreateRequest) -> Step:
        return await self._submit(request, requests.request_create, ChangeKind.CREATE)

    @activity.defn(name="request_reconfigure")
    async def request_reconfigure(self, request: ReconfigureRequest) -> Step:
        return await self._submit(request, requests.request_reconfigure, ChangeKind.RECONFIGURE)

    @activity.defn(name="request_repair")
    async def request_repair(self, request: RepairRequest) -> Step:
        return await self._submit(request, requests.request_repair, None if request.automatic else ChangeKind.REPAIR)

    @activity.defn(name="request_delete")
    async def request_delete(self, request: SliceRequest) -> Step:
        return await self._submit(request, requests.request_delete, ChangeKind.DELETE)

    @activity.defn(name="request_resume")
    async def request_resume(self, request: SliceRequest) -> Step:
        return await self._submit(request, requests.request_resume, None)

    @activity.defn(name="record_work")
    async def record_work(self, work: RecordWorkInput) -> Step:
        await self._writer.write(lambda transaction: record_work(transaction, work.name, work.report))
        return await self._next_step(work.request_id)

    @activity.defn(name="withdraw_request")
    async def withdraw_request(self, request_ref: RequestRef) -> Step:
        request = await asyncio.to_thread(self._writer.journal.request, request_ref.request_id)
        await self._writer.write(lambda transaction: requests.withdraw(transaction, request_ref.name, request.position))
        return await self._next_step(request_ref.request_id)

    @activity.defn(name="check_slice")
    async def check_slice(self, request_ref: RequestRef) -> Step:
        await self._writer.write()
        return await self._next_step(request_ref.request_id)

    async def _submit(
        self, request: _R, decider: Callable[[Transaction, _R, str], None], operation: ChangeKind | None
    ) -> Step:
        request_id = request.request_id
        assert request_id is not None
        await self._writer.submit(
            request_id,
            lambda transaction: decider(transaction, request, request_id),
            lambda logged: answers(logged.event, request, operation),
        )
        return await self._next_step(request_id)

    async def _next_step(self, request_id: str) -> Step:
        journal = self._writer.journal
        return await asyncio.to_thread(
            lambda: next_step(journal.request_status(journal.request(request_id)), request_id)
        )
