"""The fleet at any position, quickly enough for someone who scrubs through the log."""

import threading

from ..domain.model.fleet import Fleet
from .journal import Journal

MAX_CHECKPOINTS = 64
MIN_SPACING = 256


class Timeline:
    """A cache of past fleets.

    The first visit to a stretch of the log folds it, and later ones start at a checkpoint.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._checkpoints: dict[int, Fleet] = {}
        self._last = Fleet()
        self._lock = threading.Lock()

    def at(self, position: int) -> Fleet:
        with self._lock:
            spacing = max(MIN_SPACING, 1 << (self._journal.store.head() // MAX_CHECKPOINTS).bit_length())
            self._checkpoints = {at: fleet for at, fleet in self._checkpoints.items() if at % spacing == 0}
            earlier = [each for each in (*self._checkpoints.values(), self._last) if each.position <= position]
            fleet = max(earlier, key=lambda each: each.position, default=Fleet())
            for stop in range((fleet.position // spacing + 1) * spacing, position + 1, spacing):
                fleet = self._checkpoints[stop] = self._journal.fold_from(fleet, stop)
            self._last = self._journal.fold_from(fleet, position)
            return self._last
