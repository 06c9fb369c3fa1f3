"""The state of a whole fleet, and the draft that deciders write on."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from .events import DECLARED_TYPES, Author, Event, Record
from .groups import fold as groups
from .groups.events import ComputeEvent, ReservationAdded
from .groups.state import Compute
from .hardware.events import HardwareFailed, LogRecovered
from .hardware.state import Hardware
from .profiles.batches import BatchEvent
from .slices.events import HardwareReleased, SliceActivated, SliceDamaged, SliceEvent, SlicePlaced
from .slices.fold import evolve
from .slices.index import SliceIndex
from .slices.state import Slice, SliceState
from .workloads.events import ClusterEvent
from .workloads.state import Cluster

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EVENT_TYPES = DECLARED_TYPES
"""By name. Take them from here, where every subject has been imported and has declared its own."""


@dataclass(slots=True)
class Fleet:
    """The fold of a log up to `position`. It has no rules of its own: each subject folds its own events."""

    position: int = 0
    time: datetime = EPOCH
    generation: int = 0
    hardware: Hardware = field(default_factory=Hardware)
    slices: dict[str, Slice] = field(default_factory=dict[str, Slice])
    """Deleted slices drop out, so the state does not grow with history."""
    compute: Compute = field(default_factory=Compute)
    cluster: Cluster = field(default_factory=Cluster)
    confirmed_generation: int = 0
    """The highest that the fabric has carried out."""
    index: SliceIndex = field(default_factory=SliceIndex)
    line_changed_at: int = 0
    """The position of the last event that could give a blocked waiter a place."""

    def copy(self) -> "Fleet":
        """Cheap, because what the maps hold is immutable."""
        return Fleet(
            position=self.position,
            time=self.time,
            generation=self.generation,
            hardware=self.hardware.copy(),
            slices=self.slices.copy(),
            compute=self.compute.copy(),
            cluster=self.cluster.copy(),
            confirmed_generation=self.confirmed_generation,
            index=self.index.copy(),
            line_changed_at=self.line_changed_at,
        )

    def apply(self, record: Record) -> None:
        if isinstance(record.event, SliceEvent):
            self._apply_to_slice(record.event.name, record)
        elif isinstance(record.event, ComputeEvent | ReservationAdded):
            groups.apply(self.compute, record)
        elif isinstance(record.event, ClusterEvent):
            self.cluster.apply(record)
        elif isinstance(record.event, LogRecovered):
            self.generation = record.event.generation
            self.compute.serial = max(self.compute.serial, record.event.vm_serial)
        elif not isinstance(record.event, BatchEvent):
            self.hardware.apply(record)
            self.line_changed_at = record.position
        if isinstance(record.event, HardwareFailed | SliceDamaged):
            self.cluster.note_fault(record)
        self.position, self.time = record.position, record.time

    def _apply_to_slice(self, name: str, record: Record) -> None:
        before = self.slices.get(name)
        after = evolve(before, record)
        if after is None:
            return
        hardware = self.hardware
        has_freed = False
        if before is not None and after.held is not before.held:
            hardware.ledger.move(name, before.held, after.held)
            has_freed = not isinstance(record.event, SlicePlaced) and after.held != before.held
        elif before is None and after.held:
            hardware.ledger.move(name, {}, after.held)
        if self.index.update(before, after) or has_freed or hardware.drains or hardware.maintenance:
            self.line_changed_at = record.position
        if before is not None and before.held and isinstance(record.event, SliceActivated | HardwareReleased):
            self.confirmed_generation = max(self.confirmed_generation, before.generation)
        self.generation = max(self.generation, after.generation)
        if after.state is SliceState.DELETED:
            del self.slices[name]
        else:
            self.slices[name] = after


class Draft:
    """Events that are not yet committed, and the fleet as it would be with them."""

    def __init__(self, fleet: Fleet, now: datetime, author: Author) -> None:
        self.fleet = fleet
        # Times never run backwards along the log, even if a clock does, so a time names one position.
        self.now = max(now, fleet.time)
        self.author = author
        self.records: list[Record] = []
        self._owns_fleet = False
        self.line_served_at = -1
        """The fleet's `line_changed_at` when waiters last had their turn. Until it moves, they need no other."""

    @property
    def next_generation(self) -> int:
        return self.fleet.generation + 1

    def following(self, now: datetime) -> "Draft":
        """The next decision of the only writer, who keeps no earlier fleet. So it changes this one in place."""
        draft = Draft(self.fleet, now, self.author)
        draft.line_served_at, draft._owns_fleet = self.line_served_at, True
        return draft

    def fork(self) -> "Draft":
        """For trying something. Emit nothing here until the fork has been adopted or dropped."""
        return Draft(self.fleet, self.now, self.author)

    def adopt(self, fork: "Draft") -> None:
        self.fleet = fork.fleet
        self.records += fork.records

    def slice(self, name: str) -> Slice:
        return self.fleet.slices[name]

    def emit(self, event: Event, *, cause: int | None = None, request_id: str | None = None) -> int:
        """Add an event and return its position. Unless it is a request, a slice's event follows from its last."""
        if not self.records and not self._owns_fleet:
            self.fleet = self.fleet.copy()
        if cause is None and request_id is None and isinstance(event, SliceEvent):
            cause = self.slice(event.name).position
        record = Record(self.fleet.position + 1, self.now, event, self.author, cause, request_id)
        self.fleet.apply(record)
        self.records.append(record)
        return record.position
