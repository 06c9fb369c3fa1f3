"""Stored snapshots along the log, so that the fleet at any position is one snapshot and a short fold away.

Checkpoints lie at multiples of a spacing that doubles as the log grows, so thinning them keeps every second one. Any
process that has to fold past such a position stores what it found there, and so lost checkpoints come back.
"""

from collections.abc import Iterable

from ..domain.model.fleet import Fleet
from .event_store.protocol import EventStore
from .event_store.snapshots import restore_snapshot, take_snapshot

MIN_SPACING = 512
MAX_CHECKPOINTS = 256
MAX_TOTAL_BYTES = 64 * 2**20
"""Both limits leave out the latest checkpoint, which is kept at any size because the present state starts from it."""
OBJECTS_PER_EVENT = 4
"""Storing this many slices or workloads costs about as much as folding one event."""


class Checkpoints:
    def __init__(self, store: EventStore, min_spacing: int = MIN_SPACING) -> None:
        self._store = store
        self._min_spacing = min_spacing

    def nearest(self, position: int) -> Fleet:
        """Return the last usable checkpoint at or before `position`, or else the empty fleet."""
        while snapshot := self._store.load_snapshot(up_to=position):
            fleet = restore_snapshot(snapshot)
            # After a restore from a backup, the log may have another event at this position, or none.
            if fleet and [record.time for record in self._store.read(fleet.position - 1, limit=1)] == [fleet.time]:
                return fleet
            position = snapshot.position - 1
        return Fleet()

    def next_after(self, fleet: Fleet, until: int) -> int | None:
        """Return the next position, up to `until`, at which a fold from `fleet` should store a checkpoint."""
        # A large fleet is stored less often, so that checkpoints never cost much more than the events between them.
        objects = len(fleet.slices) + len(fleet.cluster.workloads)
        step = self._spacing_of_at_least(objects // OBJECTS_PER_EVENT)
        if fleet.position // step == until // step:
            return None
        head = self._store.head()
        spacing = max(step, self._spacing(head, self._store.snapshot_sizes().values()))
        candidates = (fleet.position // spacing + 1) * spacing, head // step * step
        return min((at for at in candidates if fleet.position < at <= until), default=None)

    def save(self, fleet: Fleet) -> None:
        """Store a checkpoint, and drop those that the limits no longer allow."""
        snapshot = take_snapshot(fleet)
        sizes = self._store.snapshot_sizes() | {snapshot.position: len(snapshot.data)}
        head = self._store.head()  # This is read second, so that another writer's checkpoint is not beyond it.
        spacing = self._spacing(head, sizes.values())
        latest = max((at for at in sizes if at <= head and at % self._min_spacing == 0), default=0)
        self._store.save_snapshot(snapshot, drop=[at for at in sizes if at > head or (at % spacing and at != latest)])

    def _spacing(self, head: int, sizes: Iterable[int]) -> int:
        allowed = min(MAX_CHECKPOINTS, MAX_TOTAL_BYTES // max([1, *sizes]))
        return self._spacing_of_at_least(head // (allowed + 1) + 1)

    def _spacing_of_at_least(self, events: int) -> int:
        spacing = self._min_spacing
        while spacing < events:
            spacing *= 2
        return spacing
