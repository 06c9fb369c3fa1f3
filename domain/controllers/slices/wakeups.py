"""Which slices the reconciler has to see to."""

from datetime import datetime, timedelta

from ...model.fleet import Fleet
from ...model.slices.spec import ChangeKind
from ...model.slices.state import Change, Slice
from ..controller import PendingWork

MAX_BACKOFF_DOUBLINGS = 5


def pending_slice_work(fleet: Fleet, now: datetime, grace: timedelta) -> list[PendingWork]:
    """Those that need waking, and those whose driver has been quiet for too long. Groups see to their own."""
    found: list[PendingWork] = []
    for slice_ in fleet.slices.values():
        change = slice_.change
        if change is None or slice_.spec.group or (change.driver and not slice_.has_fabric_work):
            continue
        needs_waking = change.driver is None or change.planned_by != change.driver.run.workflow_id
        # Each handover doubles the grace, so a driver that keeps failing is restarted ever less often.
        if needs_waking or now - slice_.changed_at >= grace * 2 ** min(change.handovers, MAX_BACKOFF_DOUBLINGS):
            found.append(_pending_work(slice_, change, needs_waking))
    return found


def _pending_work(slice_: Slice, change: Change, needs_waking: bool) -> PendingWork:
    name, is_repair = slice_.name, change.kind is ChangeKind.REPAIR
    return PendingWork(
        workflow_id=f"slice/{name}/{slice_.generation}",
        workflow="RepairSlice" if is_repair else "ResumeSlice",
        argument={"name": name, "automatic": True} if is_repair else {"name": name},
        summary=f"Repair {name}" if is_repair else f"Finish the {change.kind} operation on {name}",
        position=slice_.position,
        driver=change.driver,
        needs_waking=needs_waking,
        generation=slice_.generation,
        slice=name,
    )
