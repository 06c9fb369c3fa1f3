"""The state of a whole fleet, and the draft that deciders write on."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from ..core.events import DECLARED_TYPES, Record
from .compute import fold as groups
from .compute.events import ComputeEvent, ReservationAdded
from .compute.state import ComputeState
from .inventory.events import HardwareFailed, LogRecovered
from .inventory.state import Hardware
from .kubernetes.events import ClusterEvent
from .kubernetes.state import Cluster
from .profiles.events import BatchEvent
from .slices.events import HardwareReleased, SliceActivated, SliceDamaged, SliceEvent, SlicePlaced
from .slices.fold import evolve
from .slices.index import SliceIndex
from .slices.state import Slice, SliceState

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
    compute: ComputeState = field(default_factory=ComputeState)
    cluster: Cluster = field(default_factory=Cluster)
    confirmed_generation: int = 0
    """The highest that the fabric has carried out."""
    index: SliceIndex = field(default_factory=SliceIndex)
    queue_changed_at: int = 0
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
            queue_changed_at=self.queue_changed_at,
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
            self.queue_changed_at = record.position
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
            self.queue_changed_at = record.position
        if before is not None and before.held and isinstance(record.event, SliceActivated | HardwareReleased):
            self.confirmed_generation = max(self.confirmed_generation, before.generation)
        self.generation = max(self.generation, after.generation)
        if after.state is SliceState.DELETED:
            del self.slices[name]
        else:
            self.slices[name] = after
