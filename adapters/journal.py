"""A fleet's log together with its cached fold."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain

from ..domain.core.errors import StorageBusy, StorageError
from ..domain.core.events import Author, Event, Record
from ..domain.model.compute.events import MILESTONES
from ..domain.model.fleet import Fleet
from ..domain.model.slices.events import SliceRequested
from ..domain.model.transaction import Transaction
from ..domain.views.compute_requests import GroupRequestStatus, group_request_status
from ..domain.views.slice_requests import RequestStatus, request_status
from .event_store.protocol import PAGE_SIZE, AppendConflict, EventStore
from .event_store.snapshots import restore_snapshot, take_snapshot

MAX_APPEND_ATTEMPTS = 100
FOLD_PAGE_SIZE = 250
"""A page this small is folded before Python's cycle collector looks at it, which saves a fifth of a replay's time."""


class Journal:
    """Threads may share a journal. A fleet that it returns is never changed afterwards."""

    def __init__(self, store: EventStore, *, snapshot_every: int = 1_000) -> None:
        self.store = store
        self._snapshot_every = snapshot_every
        self._snapshot_position = 0
        self._fleet: Fleet | None = None
        self._lock = threading.RLock()

    def current(self) -> Fleet:
        with self._lock:
            self._fleet = self._fold(self._fleet) if self._fleet is not None else None
            if self._fleet is None:
                start = self._from_snapshot()
                self._snapshot_position = start.position
                self._fleet = self.fold_from(start)
            return self._fleet

    def now(self) -> datetime:
        """Return the fleet's present time. Use it for every stamp, and for every comparison with a deadline."""
        return max(datetime.now(UTC), self.current().time)

    def at(self, position: int, *, use_snapshot: bool = True) -> Fleet:
        start = self._from_snapshot() if use_snapshot else Fleet()
        return self.fold_from(start if start.position <= position else Fleet(), position)

    def fold_from(self, start: Fleet, until: int | None = None) -> Fleet:
        """Fold the log onto `start`. If `start` is not a fold of this log, begin at position 0 instead."""
        fleet = self._fold(start, until) or self._fold(Fleet(), until)
        assert fleet is not None
        return fleet

    def write(self, author: Author, decide: Callable[[Transaction], None]) -> Transaction:
        """Catch up, decide and append. `decide` runs again whenever another process got in first."""
        with self._lock:
            for attempt in range(MAX_APPEND_ATTEMPTS):
                transaction = Transaction(self.current(), datetime.now(UTC), author)
                decide(transaction)
                try:
                    self.store.append(transaction.records)
                except AppendConflict:
                    time.sleep(random.uniform(0, 0.001 * attempt))
                    continue
                self._fleet = transaction.fleet
                self._snapshot_if_due(transaction.fleet)
                return transaction
        raise StorageBusy(f"Other writers got to the log first {MAX_APPEND_ATTEMPTS} times in a row.")

    def records(
        self, after: int = 0, subject: str | None = None, kinds: Sequence[type[Event]] = ()
    ) -> Iterator[Record]:
        while True:
            page = self.store.read(after, subject=subject, kinds=kinds)
            yield from page
            if len(page) < PAGE_SIZE:
                return
            after = page[-1].position

    def life(self, name: str, at: int | None = None) -> Iterator[Record]:
        """Yield the records under this name, from the last creation of a slice at or before position `at`."""
        created = self.store.find_last(name, kind=SliceRequested, up_to=at)
        return self.records(created.position - 1 if created else 0, name)

    def request_status(self, request: Record) -> RequestStatus:
        return request_status(request, self.life(request.event.subject, request.position))

    def group_request_status(self, request: Record) -> GroupRequestStatus:
        return group_request_status(request, self.records(request.position, request.event.subject, MILESTONES))

    def request(self, request_id: str) -> Record:
        request = self.store.find_request(request_id)
        if request is None:
            raise StorageError(f"The log no longer has request {request_id}. Was it restored from a backup?")
        return request

    def _from_snapshot(self) -> Fleet:
        snapshot = self.store.load_snapshot()
        fleet = restore_snapshot(snapshot) if snapshot else None
        return fleet if fleet and fleet.position <= self.store.head() else Fleet()

    def _fold(self, start: Fleet, until: int | None = None) -> Fleet | None:
        """Return None if the log no longer has the event that `start` ends with, as after a restore or a failover."""
        records = chain.from_iterable(self._gapless_pages(max(start.position - 1, 0), until))
        if start.position:
            last = next(records, None)
            if last is None or (last.position, last.time) != (start.position, start.time):
                return None
        if (first := next(records, None)) is None:
            return start
        fleet = start.copy()
        fleet.apply(chain([first], records))
        return fleet

    def _gapless_pages(self, after: int, until: int | None) -> Iterator[list[Record]]:
        while (limit := FOLD_PAGE_SIZE if until is None else min(FOLD_PAGE_SIZE, until - after)) > 0:
            page = self.store.read(after, limit=limit)
            if page and page[-1].position != after + len(page):
                missing = next(at for at, record in enumerate(page, after + 1) if record.position != at)
                raise StorageError(f"The log is damaged: event {missing} is missing.")
            yield page
            if len(page) < limit:
                return
            after += limit

    def _snapshot_if_due(self, fleet: Fleet) -> None:
        if fleet.position - self._snapshot_position >= self._snapshot_every:
            self._snapshot_position = fleet.position
            with suppress(StorageError):  # The events are committed, and a snapshot only saves time.
                self.store.save_snapshot(take_snapshot(fleet))
