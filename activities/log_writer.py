"""The one way that activities write to the log."""

import asyncio
from collections.abc import Callable

import structlog
from temporalio import activity

from ..adapters.fabric.protocol import Fabric
from ..adapters.journal import Journal
from ..domain.controllers.decide import Decider, decide
from ..domain.controllers.recovery import check_in_step
from ..domain.controllers.wakeups import workflows_to_wake
from ..domain.core.errors import Conflict
from ..domain.core.events import Author, Record
from ..domain.model.fleet import Fleet
from ..domain.model.slices.events import SliceEvent
from ..domain.model.transaction import Transaction
from .drivers import Drivers
from .metrics import record_durations

_log = structlog.get_logger()


class LogWriter:
    def __init__(self, journal: Journal, fabric: Fabric, drivers: Drivers) -> None:
        self.journal = journal
        self.fabric = fabric
        self.drivers = drivers

    async def write(self, decider: Decider | None = None) -> Fleet:
        before, transaction = await asyncio.to_thread(self._write, decider)
        waiting = workflows_to_wake(before, transaction.fleet, transaction.records)
        await asyncio.gather(*(self.drivers.wake(driver, generation) for driver, generation in waiting.items()))
        return transaction.fleet

    async def submit(self, request_id: str, decider: Decider, is_same: Callable[[Record], bool]) -> Record:
        """Decide on a request once, however often it is retried, reset or sent again."""

        def unless_known(transaction: Transaction) -> None:
            if self.journal.store.find_request(request_id) is None:
                decider(transaction)

        await self.write(unless_known)
        request = await asyncio.to_thread(self.journal.request, request_id)
        if not is_same(request):
            raise Conflict(
                f"The request id {request_id} belongs to another request "
                f"({request.event.subject}: {request.event.summary()}). Give each request its own."
            )
        return request

    def _write(self, decider: Decider | None) -> tuple[Fleet, Transaction]:
        info = activity.info()
        watermark = self.fabric.watermark()
        before: list[Fleet] = []

        def with_health(transaction: Transaction) -> None:
            before[:] = [transaction.fleet]
            cursor = transaction.fleet.hardware.health_cursor
            check_in_step(transaction.fleet, watermark, self.fabric.watermark)
            decide(transaction, decider, self.fabric.health_since(cursor) if watermark.health_cursor > cursor else ())

        transaction = self.journal.write(Author(info.workflow_id or "", info.workflow_run_id or ""), with_health)
        for record in transaction.records:
            event = record.event
            about = {"slice": event.name} if isinstance(event, SliceEvent) else {"subject": event.subject}
            is_of_a_vm = isinstance(event, SliceEvent) and "." in event.name  # Its group's events tell the story.
            (_log.debug if is_of_a_vm else _log.info)(
                event.summary(), type=type(event).__name__, position=record.position, **about
            )
        record_durations(before[0], transaction.records)
        return before[0], transaction
