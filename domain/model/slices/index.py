"""The few slices that a decision has to look at, so that its cost does not grow with the fleet or with the queue."""

from bisect import bisect_left
from dataclasses import dataclass, field

from .spec import ChangeKind
from .state import Phase, Slice, SliceState

QueueEntry = tuple[int, int, str]
"""A queued request's negated priority, the position since which it waits, and its name."""


@dataclass(slots=True)
class SliceIndex:
    queued: dict[str, tuple[QueueEntry, ...]] = field(default_factory=dict[str, tuple[QueueEntry, ...]])
    """Queued requests, in order, with those that want the same together. If a lane's first has no room, none has."""
    unsettled: dict[str, None] = field(default_factory=dict[str, None])
    """All others that wait, or are marked as blocked."""
    pinned: dict[str, None] = field(default_factory=dict[str, None])

    def copy(self) -> "SliceIndex":
        return SliceIndex(self.queued.copy(), self.unsettled.copy(), self.pinned.copy())

    def update(self, before: Slice | None, after: Slice) -> bool:
        """Return whether that changes who is ahead of some blocked waiter."""
        name = after.name
        if after.spec.is_pinned and after.state is not SliceState.DELETED:
            self.pinned[name] = None
        else:
            self.pinned.pop(name, None)
        self.unsettled.pop(name, None)
        was_blocked = before is not None and before.blocked is not None
        if before and was_blocked and (equivalence_class := equivalence_class_of(before)):
            entries = self.queued.pop(equivalence_class)
            at = bisect_left(entries, _queue_entry(before))
            if rest := entries[:at] + entries[at + 1 :]:
                self.queued[equivalence_class] = rest
        if after.blocked and (equivalence_class := equivalence_class_of(after)):
            entries, entry = self.queued.get(equivalence_class, ()), _queue_entry(after)
            at = bisect_left(entries, entry)
            self.queued[equivalence_class] = (*entries[:at], entry, *entries[at:])
            return was_blocked or any(entry < other[0] for other in self.queued.values())
        if after.blocked or after.phase is Phase.WAITING:
            self.unsettled[name] = None
        return was_blocked


def equivalence_class_of(slice_: Slice) -> str | None:
    """A request has one from when it is first found to have no room."""
    change, spec = slice_.change, slice_.spec
    if not (change and slice_.blocked and slice_.phase is Phase.WAITING) or slice_.held or change.suspects:
        return None
    if change.operation is ChangeKind.REPAIR:
        return None
    return f"{change.shape}/{change.shape.chips_per_vm}/{spec.blocks}/{spec.best_effort}"


def _queue_entry(slice_: Slice) -> QueueEntry:
    assert slice_.change
    return -slice_.spec.priority, slice_.change.position, slice_.name
