"""Reading the log store's clock. No process of a fleet trusts the time of day of its own machine."""

import time
from datetime import datetime, timedelta

from ..domain.model.fleet import Fleet
from .event_store.protocol import EventStore

READING_LIFETIME_SECONDS = 1.0
TOLERATED_LAG = timedelta(seconds=1)
"""A clock this little behind the log stands still until it is level, so a small correction leaves no lasting offset."""


class StoreClock:
    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._reading: tuple[datetime, float] | None = None
        """This is the store's last answer, and the monotonic time at which it arrived."""

    def read(self) -> datetime:
        now = self._store.now()
        self._reading = now, time.monotonic()
        return now

    def estimate(self) -> datetime:
        """Extend a recent reading, so that a watcher's tick costs no query. It is never ahead of the store."""
        if self._reading:
            then, arrived = self._reading
            if (age := time.monotonic() - arrived) < READING_LIFETIME_SECONDS:
                return then + timedelta(seconds=age)
        return self.read()


def lag_behind_log(fleet: Fleet, store_time: datetime) -> timedelta | None:
    """Return how far the fleet's clock is behind its last event, if that is too far to wait out."""
    lag = fleet.time - store_time - fleet.clock_offset
    return lag if lag > TOLERATED_LAG else None
