"""The one way that activities write to the log."""

import asyncio
from collections.abc import Callable

import structlog
from temporalio import activity

from ..adapters.fabric.protocol import Fabric
from ..adapters.journal import Journal
from ..domain.controllers.decide import Decider, decide
from ..domain.controllers.recovery import check_in_step
from ..domain.controllers.wakeups import to_tell
from ..domain.core.errors import Conflict
from ..domain.core.events import Author, Record
from ..domain.model.fleet import Fleet
from ..domain.model.slices.events import SliceEvent
from ..domain.model.transaction import Draft
from .drivers import Drivers
from .metrics import record_durations

_log = structlog.get_logger()


class ControlPlane:
    def __init__(self, journal: Journal, fabric: Fabric, drivers: Drivers) -> None:
        self.journal = journal
        self.fabric = fabric
        self.drivers = drivers

    async def write(self, decider: Decider | None = None) -> Fleet:
        before, draft = await asyncio.to_thread(self._write, decider)
        waiting = to_tell(before, draft.fleet, draft.records)
        await asyncio.gather(*(self.drivers.wake(driver, generation) for driver, generation in waiting.items()))
        return draft.fleet

    async def submit(self, request_id: str, decider: Decider, is_same: Callable[[Record], bool]) -> Record:
        """Decide on a request once, however often it is retried, reset or sent again."""

        def unless_known(draft: Draft) -> None:
            if self.journal.store.find_request(request_id) is None:
                decider(draft)

        await self.write(unless_known)
        request = await asyncio.to_thread(self.journal.request, request_id)
        if not is_same(request):
            raise Conflict(
                f"The request id {request_id} belongs to another request "
                f"({request.event.subject}: {request.event.summary()}). Give each request its own."
            )
        return request

    def _write(self, decider: Decider | None) -> tuple[Fleet, Draft]:
        info = activity.info()
        pulse = self.fabric.pulse()
        before: list[Fleet] = []

        def with_health(draft: Draft) -> None:
            before[:] = [draft.fleet]
            cursor = draft.fleet.hardware.health_cursor
            check_in_step(draft.fleet, pulse, self.fabric.pulse)
            decide(draft, decider, self.fabric.health_since(cursor) if pulse.health_cursor > cursor else ())

        draft = self.journal.write(Author(info.workflow_id or "", info.workflow_run_id or ""), with_health)
        for record in draft.records:
            event = record.event
            about = {"slice": event.name} if isinstance(event, SliceEvent) else {"subject": event.subject}
            is_of_a_vm = isinstance(event, SliceEvent) and "." in event.name  # Its group's events tell the story.
            (_log.debug if is_of_a_vm else _log.info)(
                event.summary(), type=type(event).__name__, position=record.position, **about
            )
        record_durations(before[0], draft.records)
        return before[0], draft
