"""The state of a whole fleet, which is the fold of its log."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any

from ..core.events import DECLARED_TYPES, Driver, Event, Record
from ..hardware.catalog import ACCELERATORS
from .agenda import PLAIN_NODES, Agenda
from .clock import ClockAdvanced, ClockCaughtUp, ClockEvent
from .compute.events import ComputeEvent, ResourceStored
from .compute.fold import COMPUTE_RULES, GROUP_RULES, apply_to_compute
from .compute.refs import Kind
from .compute.state import ComputeState
from .inventory.events import LogRecovered, PartEvent, PodAdded
from .inventory.fold import HARDWARE_RULES
from .inventory.state import Hardware
from .kubernetes.changes import note_hardware, note_slice
from .kubernetes.fold import CLUSTER_RULES, WORKLOAD_RULES, apply_to_cluster
from .kubernetes.state import Cluster
from .profiles.events import AnalysisEnded, AnalysisRequested
from .profiles.state import OpenBatch
from .slices.events import HardwareReleased, SliceActivated, SliceDeleted, SliceEvent, SlicePlaced
from .slices.fold import SLICE_RULES, evolve
from .slices.index import SliceIndex
from .slices.names import number_in
from .slices.state import Slice

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EVENT_TYPES = DECLARED_TYPES
"""Take the types of event from here, where every subject has been imported and has declared its own."""


@dataclass
class Fleet:
    """The fold of a log up to `position`.

    Each subject folds its own events. This module adds what crosses subjects: a slice's chips go into the ledger, and
    a change of slices or hardware reaches the workloads that it concerns.
    """

    position: int = 0
    time: datetime = EPOCH
    generation: int = 0
    hardware: Hardware = field(default_factory=Hardware)
    slices: dict[str, Slice] = field(default_factory=dict[str, Slice])
    """Deleted slices drop out, so the state does not grow with history."""
    compute: ComputeState = field(default_factory=ComputeState)
    cluster: Cluster = field(default_factory=Cluster)
    batches: dict[str, OpenBatch] = field(default_factory=dict[str, OpenBatch])
    """These batches of profiles have no outcome yet. Fleets share the dictionary, so it is replaced and not edited."""
    confirmed_generation: int = 0
    """The fabric is known to have carried out this generation."""
    highest_slice_number: int = 0
    """Every generated name of a slice has a higher number than all before it, so none is ever given out twice."""
    index: SliceIndex = field(default_factory=SliceIndex)
    clock_offset: timedelta = timedelta(0)
    """The fleet's clock is this far ahead of the log store's."""

    @cached_property
    def agenda(self) -> Agenda:
        return Agenda({*ACCELERATORS}, {*ACCELERATORS, PLAIN_NODES}, dict.fromkeys(self.compute.groups, self.position))

    def copy(self) -> "Fleet":
        """The two fleets share their slices, groups and workloads, which `apply` copies before it changes them."""
        twin = copy(self)
        twin.hardware, twin.slices, twin.index = self.hardware.copy(), self.slices.copy(), self.index.copy()
        twin.compute, twin.cluster = self.compute.copy(), self.cluster.copy()
        twin.agenda = self.agenda.copy()
        return twin

    def slices_needing_drivers(self) -> list[Slice]:
        """The oldest comes first."""
        return sorted(map(self.slices.__getitem__, self.index.needing_drivers), key=attrgetter("created_position"))

    def free_slice_number(self, at_least: int) -> int:
        """Return a number for a generated name. It and all higher ones are unused by any owner."""
        return max(at_least, self.highest_slice_number + 1)

    def apply(self, batch: Iterable[Record]) -> None:
        """Fold records into this fleet. A slice, group or workload is copied once, however many of them change it."""
        batch_start = self.position
        for record in batch:
            event = record.event
            FOLDS[type(event)](self, event, record, batch_start)
            self.position, self.time = record.position, record.time


def _fold_slice(fleet: Fleet, event: SliceEvent, record: Record, batch_start: int) -> None:
    name, hardware, kind = event.name, fleet.hardware, type(event)
    slice_, held, affects_queue = fleet.slices.get(name), _NO_CHIPS, False
    if slice_ is not None:
        held, affects_queue = slice_.held, fleet.index.remove(slice_)
        if slice_.position <= batch_start:
            slice_ = slice_.copy()
        if held and (kind is SliceActivated or kind is HardwareReleased):
            fleet.confirmed_generation = max(fleet.confirmed_generation, slice_.generation)
    if (slice_ := evolve(slice_, event, record)) is None:
        return
    if slice_.held is not held and slice_.held != held:
        hardware.ledger.move(name, held, slice_.held)
        affects_queue |= kind is not SlicePlaced
    agenda, spec = fleet.agenda, slice_.spec
    accelerator = spec.shape.accelerator
    if fleet.index.add(slice_) or affects_queue or hardware.drains or hardware.maintenance:
        agenda.queues.add(accelerator)
    elif kind is SlicePlaced:
        agenda.allocated.add(accelerator)
    if hardware.maintenance or fleet.index.pinned:
        agenda.maintenance.add(accelerator)
    if spec.owner and spec.owner.path in fleet.compute.groups:
        agenda.groups[spec.owner.path] = record.position
    if agenda.groups_awaiting:
        agenda.recall_groups_awaiting(accelerator, record.position)
    if slice_.created_position == record.position and (number := number_in(name)):
        fleet.highest_slice_number = max(fleet.highest_slice_number, number)
    if slice_.generation > fleet.generation:
        fleet.generation = slice_.generation
    if kind is SliceDeleted:
        del fleet.slices[name]
    else:
        fleet.slices[name] = slice_
    if fleet.cluster.workloads:
        note_slice(fleet.cluster, slice_, event, record.position)


def _fold_hardware(fleet: Fleet, event: Event, record: Record, batch_start: int) -> None:
    HARDWARE_RULES[type(event)](fleet.hardware, event, record)
    if isinstance(event, PartEvent | PodAdded):
        accelerator = fleet.hardware.accelerator_of(event.subject)
        fleet.hardware.forget_condition(accelerator)
        fleet.agenda.maintenance.add(accelerator)
        if accelerator != PLAIN_NODES:
            fleet.agenda.queues.add(accelerator)
            fleet.agenda.recall_groups_awaiting(accelerator, record.position)
    if fleet.cluster.workloads:
        note_hardware(fleet.cluster, fleet.hardware, event, record.position)


def _fold_compute(fleet: Fleet, event: Event, record: Record, batch_start: int) -> None:
    apply_to_compute(fleet.compute, record, batch_start)
    if isinstance(event, ResourceStored):  # A health check or an autoscaler may have changed under any group.
        fleet.agenda.groups.update(dict.fromkeys(fleet.compute.groups, record.position))
    elif isinstance(event, ComputeEvent) and event.ref.kind is Kind.GROUP:
        fleet.agenda.groups[event.ref.path] = record.position


def _fold_cluster(fleet: Fleet, event: Event, record: Record, batch_start: int) -> None:
    apply_to_cluster(fleet.cluster, record, batch_start)


def _fold_recovery(fleet: Fleet, event: LogRecovered, record: Record, batch_start: int) -> None:
    fleet.generation = event.generation
    fleet.compute.serial = max(fleet.compute.serial, event.vm_serial)
    fleet.highest_slice_number = max(fleet.highest_slice_number, event.vm_serial)


def _fold_clock(fleet: Fleet, event: ClockEvent, record: Record, batch_start: int) -> None:
    fleet.clock_offset += timedelta(seconds=event.seconds)


def _fold_profiles(fleet: Fleet, event: Event, record: Record, batch_start: int) -> None:
    fleet.batches = {name: batch for name, batch in fleet.batches.items() if name != event.subject}
    if isinstance(event, AnalysisRequested):
        fleet.batches[event.batch] = OpenBatch(Driver(record.request_id or "", record.author), record.position)


_NO_CHIPS: dict[str, int] = {}
FOLDS: dict[type[Event], Callable[[Fleet, Any, Record, int], None]] = {
    **dict.fromkeys(SLICE_RULES, _fold_slice),
    **dict.fromkeys(HARDWARE_RULES, _fold_hardware),
    **dict.fromkeys([*COMPUTE_RULES, *GROUP_RULES], _fold_compute),
    **dict.fromkeys([*CLUSTER_RULES, *WORKLOAD_RULES], _fold_cluster),
    **dict.fromkeys([AnalysisRequested, AnalysisEnded], _fold_profiles),
    **dict.fromkeys([ClockAdvanced, ClockCaughtUp], _fold_clock),
    LogRecovered: _fold_recovery,
}
