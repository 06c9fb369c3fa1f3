"""What deciders write on."""

from datetime import datetime

from ..core.events import Author, Event, Record
from .fleet import Fleet
from .slices.events import SliceEvent
from .slices.state import Slice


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
