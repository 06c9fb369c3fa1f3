"""The frame around every decision."""

from collections.abc import Callable, Sequence

from .errors import StorageError
from .fleet import Draft, Fleet
from .hardware.reports import HealthReport, Pulse
from .hardware.upkeep import advance_maintenance
from .scheduling.admission import admit_waiters
from .slices.damage import record_health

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
    advance_maintenance(draft)
    admit_waiters(draft)


def check_in_step(fleet: Fleet, earlier: Pulse, pulse_now: Callable[[], Pulse]) -> None:
    """Stop all changes if one store has lost what the other remembers.

    `earlier` was read before `fleet`, so that work in flight cannot look like a loss.
    """
    advice = "Changes have stopped. Restore the log and the fabric from the same backup."
    if earlier.highest_generation > fleet.generation:
        raise StorageError(
            f"The fabric is at generation {earlier.highest_generation}, ahead of the log at {fleet.generation}: "
            f"the log may be an old backup that does not know what is running. {advice}"
        )
    recorded = fleet.hardware.health_cursor
    if recorded > earlier.health_cursor and recorded > pulse_now().health_cursor:
        raise StorageError(
            f"The log has {recorded} health reports, more than the fabric has made: "
            f"the fabric's store may be an old backup. {advice}"
        )
