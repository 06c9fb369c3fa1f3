"""Which slices the reconciler has to see to."""

from datetime import datetime, timedelta

from ..fleet import Fleet
from .state import Slice

MAX_BACKOFF_DOUBLINGS = 5


def needs_waking(slice_: Slice) -> bool:
    """No workflow is known to have seen what this slice needs."""
    change = slice_.change
    return change is not None and (change.driver is None or (slice_.has_fabric_work and change.driver_unaware))


def unattended(fleet: Fleet, now: datetime, grace: timedelta) -> list[Slice]:
    """Those that need waking, and those whose driver has been quiet for too long."""

    def is_overdue(slice_: Slice) -> bool:
        if slice_.change is None or not slice_.has_fabric_work:
            return False
        # Each handover doubles the grace, so a driver that keeps failing is restarted ever less often.
        return now - slice_.changed_at >= grace * 2 ** min(slice_.change.handovers, MAX_BACKOFF_DOUBLINGS)

    return [slice_ for slice_ in fleet.slices.values() if needs_waking(slice_) or is_overdue(slice_)]


def detached_id(slice_: Slice) -> str:
    return f"slice/{slice_.name}/{slice_.generation}"
