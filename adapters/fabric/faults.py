"""Faults that users inject: broken parts, now or later, and commands that misbehave."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Literal


class FabricCommand(StrEnum):
    CONNECT = "connect"
    PREFLIGHT = "preflight"
    START = "start"
    STOP = "stop"
    DISCONNECT = "disconnect"
    ANY = "any"


class Effect(StrEnum):
    ERROR = "error"
    """It fails and changes nothing."""
    PARTIAL = "partial"
    """It is half applied, and fails."""
    TIMEOUT = "timeout"
    """It is applied, and its answer is lost."""
    STALL = "stall"
    """It hangs until the fault is cleared, and then arrives late."""
    REJECT = "reject"
    """A preflight finds something wrong that no health report shows."""


@dataclass(frozen=True, slots=True)
class Fault:
    kind: str
    """`host`, `link`, `cube`, `switch` or `command`."""
    id: str
    state: Literal["ACTIVE", "PLANNED"]
    injected_at: datetime
    due_at: datetime | None = None
    calls_left: int | None = None
    """It strikes on the call that brings this to 0."""
    command: FabricCommand = FabricCommand.ANY
    """Which calls count."""
    effect: Effect | None = None
    times: int | None = None
    """How many calls a command fault strikes. None: all, until it is cleared."""
    hits: int = 0

    def meets(self, command: FabricCommand) -> "tuple[Fault, bool]":
        """The fault after one more call of `command`, and whether it strikes that call."""
        if self.calls_left is None or self.command not in (command, FabricCommand.ANY) or self.hits == self.times:
            return self, False
        if self.calls_left > 1:
            return replace(self, calls_left=self.calls_left - 1), False
        return replace(self, state="ACTIVE", calls_left=0, hits=self.hits + 1), True

    @property
    def is_spent(self) -> bool:
        """A stall stays listed for as long as it holds its calls."""
        return self.hits == self.times and self.effect is not Effect.STALL
