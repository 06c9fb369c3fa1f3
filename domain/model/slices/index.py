"""The slices that the scheduler has to look at, so that it need not go through all of them."""

from bisect import bisect_left
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from .spec import ChangeKind
from .state import Phase, QueueDeadline, Slice

_WAITING = Phase.WAITING
"""Python 3.11 is slow to look an enum's member up, and the fold needs this one for every event."""


class QueueEntry(NamedTuple):
    """Entries sort by priority, highest first, and then by age."""

    negated_priority: int
    queued_at_position: int
    slice_name: str


@dataclass(slots=True)
class SliceIndex:
    queued: dict[str, tuple[QueueEntry, ...]] = field(default_factory=dict[str, tuple[QueueEntry, ...]])
    """Each equivalence class has its queued requests in order. If the first does not fit, none of them does."""
    blocked: dict[str, str] = field(default_factory=dict[str, str])
    """All other blocked slices, such as repairs and moves, are listed with their accelerators."""
    newcomers: dict[str, str] = field(default_factory=dict[str, str])
    """These slices need hardware, and no scheduling cycle has seen them yet."""
    needing_drivers: dict[str, None] = field(default_factory=dict[str, None])
    """These slices have work for the fabric, or a change that neither a workflow nor their owner has taken on."""
    pinned: dict[str, None] = field(default_factory=dict[str, None])
    deadlines: tuple[QueueDeadline, ...] = ()
    """These are the deadlines of all queued slices that hold no hardware, the earliest first."""

    def copy(self) -> "SliceIndex":
        twin = copy(self)
        twin.queued, twin.blocked, twin.newcomers = self.queued.copy(), self.blocked.copy(), self.newcomers.copy()
        twin.needing_drivers, twin.pinned = self.needing_drivers.copy(), self.pinned.copy()
        return twin

    def remove(self, slice_: Slice) -> bool:
        """Forget a slice as it was before some events. Return whether that may unblock another."""
        if self.deadlines:
            for deadline in _running_deadlines(slice_):
                at = bisect_left(self.deadlines, deadline)
                self.deadlines = self.deadlines[:at] + self.deadlines[at + 1 :]
        if slice_.change is not None:
            self.newcomers.pop(slice_.name, None)
            self.needing_drivers.pop(slice_.name, None)
        if self.pinned:
            self.pinned.pop(slice_.name, None)
        if slice_.blocked is None:
            return False
        self.blocked.pop(slice_.name, None)
        if key := equivalence_class_of(slice_):
            entries = self.queued.pop(key)
            at = bisect_left(entries, _queue_entry(slice_))
            if rest := entries[:at] + entries[at + 1 :]:
                self.queued[key] = rest
        return True

    def add(self, slice_: Slice) -> bool:
        """Index a slice as it is now.

        Return whether it is now ahead of the head of some equivalence class.
        """
        change, owner = slice_.change, slice_.spec.owner
        if change is not None and change.deadlines:
            for deadline in _running_deadlines(slice_):
                at = bisect_left(self.deadlines, deadline)
                self.deadlines = (*self.deadlines[:at], deadline, *self.deadlines[at:])
        if change and (slice_.phase is not _WAITING or not (change.driver or slice_.spec.owner_traits.drives_slices)):
            self.needing_drivers[slice_.name] = None
        if owner and owner.pinned:
            self.pinned[slice_.name] = None
        if slice_.blocked and (key := equivalence_class_of(slice_)):
            entries, entry = self.queued.get(key, ()), _queue_entry(slice_)
            at = bisect_left(entries, entry)
            self.queued[key] = (*entries[:at], entry, *entries[at:])
            return any(entry < other[0] for other in self.queued.values())
        if slice_.blocked:
            self.blocked[slice_.name] = slice_.spec.shape.accelerator
        elif slice_.phase is _WAITING:
            self.newcomers[slice_.name] = slice_.spec.shape.accelerator
        return False


def equivalence_class_of(slice_: Slice) -> str | None:
    """Requests of one class want the same hardware. A request has a class once it has been found not to fit."""
    change, spec = slice_.change, slice_.spec
    if not (change and slice_.blocked and slice_.phase is Phase.WAITING) or slice_.held or change.suspects:
        return None
    if change.kind is ChangeKind.REPAIR:
        return None
    return f"{change.shape}/{change.shape.chips_per_vm}/{spec.blocks}/{spec.best_effort}"


def _running_deadlines(slice_: Slice) -> tuple[QueueDeadline, ...]:
    change = slice_.change
    return change.deadlines if change and change.kind is ChangeKind.CREATE and not slice_.held else ()


def _queue_entry(slice_: Slice) -> QueueEntry:
    assert slice_.change
    return QueueEntry(-slice_.spec.priority, slice_.change.position, slice_.name)
