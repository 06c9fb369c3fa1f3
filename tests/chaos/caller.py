"""A caller that sends a request again, under the same id, until it has an answer, and notes what it was told."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from slicewright.client.following import logged_request
from slicewright.domain.core.errors import (
    Conflict,
    NotFound,
    OperationFailed,
    StackUnreachable,
    StorageBusy,
    WaitTimedOut,
)

RESEND_SECONDS = 20
GIVE_UP_SECONDS = 150


@dataclass
class Receipts:
    sent: dict = field(default_factory=dict)
    """Operations, by request id."""
    acknowledged: list = field(default_factory=list)
    """The records that callers were shown."""
    sends: int = 0


async def through_outages(call):
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while True:
        try:
            return await call()
        except (StackUnreachable, StorageBusy, WaitTimedOut, OperationFailed) as error:
            is_outage = not isinstance(error, OperationFailed) or "was terminated" in str(error)
            if not is_outage or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.5)


class Caller:
    def __init__(self, connection):
        self._connection = connection
        self.receipts = Receipts()

    async def send(self, operation, *, linger_seconds=0):
        """Return once it is acknowledged or refused, and its workflow has closed or `linger_seconds` have passed."""
        self.receipts.sent[operation.id] = operation
        try:
            handle = await through_outages(lambda: self._send_once(operation))
        except (Conflict, NotFound):
            if operation.workflow != "ChangeManifests":  # Only these are refused with nothing logged.
                raise
            return
        with suppress(TimeoutError):
            await asyncio.wait_for((await self._connection.launcher()).closing(handle), linger_seconds)

    async def _send_once(self, operation):
        launcher = await self._connection.launcher()
        handle = await launcher.start(
            operation.workflow, operation.request, label="chaos", summary="", result_type=dict
        )
        self.receipts.sends += 1
        record = await logged_request(self._connection, handle, operation.id, RESEND_SECONDS, any_author=True)
        self.receipts.acknowledged.append(record)
        return handle
