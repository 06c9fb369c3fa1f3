"""All that is kept of one host's profile. These fields are a stored format: a new one needs a default."""

from dataclasses import dataclass
from typing import NamedTuple


class Times(NamedTuple):
    """Means over occurrences, in whole microseconds."""

    slack: int
    observed: int
    stall: int
    send: int
    send_done: int
    recv: int
    recv_done: int


@dataclass(frozen=True, slots=True)
class Row:
    """One rendezvous, on one core or over several."""

    name: str
    send_op: str
    recv_op: str
    transfer_type: str
    is_callback: bool
    bytes: int
    occurrences: int
    times: Times
    host_stall_us: int | None
    shared_gbps: float = 0.0
    """The mean rate that the core must send at during its slack, counting the collectives in flight beside it."""
    beside: tuple[str, ...] = ()
    """The heaviest of those."""

    @property
    def total_stall_us(self) -> int:
        return self.times.stall * self.occurrences

    @property
    def required_gbps(self) -> float | None:
        """None without slack, when no rate would be enough."""
        return self.bytes / self.times.slack * (8e-9 / 1e-6) if self.times.slack else None


@dataclass(frozen=True, slots=True)
class CoreSummary:
    core: int
    rows: tuple[Row, ...]
    steps: int
    steps_ns: int
    """Their durations, added up."""
    transfer_ops: int
    """All that the timeline has, whether or not they are part of an occurrence."""
    ops_without_hlo: int


@dataclass(frozen=True, slots=True)
class HostSummary:
    cores: tuple[CoreSummary, ...] = ()
    """Those that were read."""
    core_count: int = 0
    device_type: str | None = None
    has_marker: bool = False
    """Whether the Megascale runtime left a mark on the host's own planes."""
    error: str | None = None
    """Why these bytes are not a profile."""
