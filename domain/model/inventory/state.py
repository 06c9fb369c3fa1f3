"""What the log knows of the hardware."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from ...hardware.parts import Part, PartKind
from ...hardware.pods import TpuPod
from ...hardware.pools import Pool
from .ledger import Ledger


@dataclass(frozen=True, slots=True)
class Outage:
    """A part that is broken or withdrawn, and the position of the event that says so."""

    part: Part
    position: int


class MaintenanceState(StrEnum):
    SCHEDULED = "SCHEDULED"
    DUE = "DUE"
    RUNNING = "RUNNING"


@dataclass(frozen=True, slots=True)
class Window:
    part: Part
    position: int
    state: MaintenanceState
    starts_at: datetime
    duration_seconds: float

    @property
    def next_change_at(self) -> datetime | None:
        """A due window has no such time, because it starts when its hardware is empty."""
        if self.state is MaintenanceState.DUE:
            return None
        running = self.state is MaintenanceState.RUNNING
        return self.starts_at + timedelta(seconds=self.duration_seconds if running else 0)


@dataclass(slots=True)
class Hardware:
    pods: dict[str, TpuPod] = field(default_factory=dict[str, TpuPod])
    ledger: Ledger = field(default_factory=Ledger)
    faults: dict[str, Outage] = field(default_factory=dict[str, Outage])
    drains: dict[str, Outage] = field(default_factory=dict[str, Outage])
    maintenance: dict[str, Window] = field(default_factory=dict[str, Window])
    health_cursor: int = 0
    """The log has the fabric's health reports up to this one."""
    pools: dict[str, Pool] = field(default_factory=dict[str, Pool])

    @property
    def sites(self) -> dict[str, TpuPod | Pool]:
        return self.pods | self.pools

    def copy(self) -> "Hardware":
        return Hardware(
            self.pods.copy(),
            self.ledger.copy(),
            self.faults.copy(),
            self.drains.copy(),
            self.maintenance.copy(),
            self.health_cursor,
            self.pools.copy(),
        )

    def withdrawals(self) -> list[Outage]:
        """Return the parts that slices must leave although they work, which are drained or due for maintenance."""
        due = (window for window in self.maintenance.values() if window.state is not MaintenanceState.SCHEDULED)
        return [*self.drains.values(), *(Outage(window.part, window.position) for window in due)]

    def failed_switches(self, pod: str) -> list[str]:
        parts = (fault.part for fault in self.faults.values())
        return sorted(part.id for part in parts if part.kind is PartKind.SWITCH and part.pod == pod)

    def next_due_at(self) -> datetime | None:
        return min((time for window in self.maintenance.values() if (time := window.next_change_at)), default=None)
