"""What a store of events must do. `tests/adapters/test_event_store.py` is the contract."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from ...domain.core.events import Event, Record

PAGE_SIZE = 1_000


class AppendConflict(Exception):
    """Another writer took the position, or the request id. Nothing was written."""


class Snapshot(NamedTuple):
    position: int
    data: bytes


class EventStore(Protocol):
    def head(self) -> int:
        """Return the last position, or 0 if the log is empty. Positions start at 1 and have no gaps."""
        ...

    def append(self, records: Sequence[Record]) -> None:
        """Write all of the records or none, durably. The first must directly follow the head."""
        ...

    def read(
        self, after: int = 0, *, limit: int = PAGE_SIZE, subject: str | None = None, kinds: Sequence[type[Event]] = ()
    ) -> list[Record]: ...

    def find_request(self, request_id: str) -> Record | None: ...

    def find_last(
        self, subject: str, *, kind: type[Event] | None = None, up_to: int | None = None
    ) -> Record | None: ...

    def position_at(self, time: datetime) -> int:
        """Return the last position written at or before `time`, or 0 if there is none."""
        ...

    def load_snapshot(self) -> Snapshot | None: ...

    def save_snapshot(self, snapshot: Snapshot) -> None:
        """Replace the stored snapshot. A store keeps only one."""
        ...

    def close(self) -> None: ...
