"""The frame around every decision."""

from collections.abc import Callable, Sequence
from datetime import datetime

from .errors import StorageError
from .fleet import Draft, Fleet
from .groups.engine import advance_groups, next_group_deadline
from .hardware.reports import HealthReport, Pulse
from .hardware.upkeep import advance_maintenance
from .scheduling.admission import admit_waiters
from .slices.damage import follow_pinned_slices, record_health
from .workloads.lifecycle import advance_workloads

Decider = Callable[[Draft], None]


def decide(draft: Draft, decider: Decider | None = None, reports: Sequence[HealthReport] = ()) -> None:
    """Bring health and time up to date, decide, and hand out whatever that freed.

    It is all one append, so no request is judged on stale health or gets in ahead of a waiting repair.
    """
    record_health(draft, reports)
    _settle(draft)
    if decider is not None:
        settled_at = draft.fleet.position
        decider(draft)
        if draft.fleet.position != settled_at:
            _settle(draft)


def _settle(draft: Draft) -> None:
    position = None
    while position != draft.fleet.position:
        position = draft.fleet.position
        advance_maintenance(draft)
        follow_pinned_slices(draft)
    admit_waiters(draft)
    advance_groups(draft)
    advance_workloads(draft)


def next_due_at(fleet: Fleet) -> datetime | None:
    """When the clock alone next gives the fleet something to decide."""
    return min(filter(None, (fleet.hardware.next_due_at(), next_group_deadline(fleet))), default=None)


def check_in_step(fleet: Fleet, earlier: Pulse, pulse_now: Callable[[], Pulse]) -> None:
    """Stop all changes if one store has lost what the other remembers.

    `earlier` was read before `fleet`, so that work in flight cannot look like a loss.
    """
    if earlier.highest_generation > fleet.generation:
        raise StorageError(
            f"The fabric is at generation {earlier.highest_generation}, ahead of the log at {fleet.generation}: "
            "the log may be an old backup that does not know what is running. Changes have stopped until "
            "`slicewright recover` has run."
        )

    def is_behind(pulse: Pulse) -> bool:
        return (
            pulse.highest_generation < fleet.confirmed_generation or pulse.health_cursor < fleet.hardware.health_cursor
        )

    if is_behind(earlier) and is_behind(pulse_now()):
        raise StorageError(
            "The fabric lacks changes that the log has confirmed: its store may be an old backup. "
            "Changes have stopped. Restore the log and the fabric from the same backup."
        )
