"""The step that moves the fleet's clock."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity

from ..domain.controllers.clock import advance_to_next_stop, is_settled
from ..domain.model.clock import ClockAdvanced
from ..domain.model.transaction import Transaction
from .log_writer import LogWriter

PATIENCE = timedelta(seconds=20)
"""The clock does not wait for work that has logged nothing for this long, on top of the fabric's delays."""
POLL_SECONDS = 0.05
POLLS_A_TRY = 20


@dataclass(frozen=True, slots=True)
class ClockStep:
    request_id: str
    remaining_seconds: float
    must_settle: bool = True


class ClockLog:
    def __init__(self, writer: LogWriter) -> None:
        self._writer = writer

    @activity.defn(name="step_clock")
    async def step_clock(self, step: ClockStep) -> float | None:
        """Once the fleet has settled, move the clock to its next stop, and return the seconds that then remain.

        Return None if the fleet is still at work after a short wait.
        """
        fabric, store = self._writer.fabric, self._writer.journal.store
        patience = PATIENCE + timedelta(seconds=(await asyncio.to_thread(fabric.delays)).total_seconds)
        # This is read before the decision reads health, so a fault that strikes meanwhile shows in one or the other.
        next_fault_at = await asyncio.to_thread(fabric.next_fault_at)
        may_move = False

        def move_if_settled(transaction: Transaction) -> None:
            nonlocal may_move
            may_move = not step.must_settle or is_settled(transaction.fleet, transaction.now, patience, next_fault_at)
            if may_move and step.remaining_seconds and store.find_request(step.request_id) is None:
                span = timedelta(seconds=step.remaining_seconds)
                advance_to_next_stop(transaction, span, next_fault_at, step.request_id)

        fleet = await self._writer.write(move_if_settled)
        if (logged := await asyncio.to_thread(store.find_request, step.request_id)) is not None:
            assert isinstance(logged.event, ClockAdvanced)
            return logged.event.remaining_seconds
        if may_move:
            return 0
        for _ in range(POLLS_A_TRY):
            await asyncio.sleep(POLL_SECONDS)
            if await asyncio.to_thread(store.head) != fleet.position:
                break
        return None
