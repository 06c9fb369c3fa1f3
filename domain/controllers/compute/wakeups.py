"""Which groups need a workflow, and which workflows need to hear of a group's event."""

from datetime import datetime, timedelta

from ...core.events import Event
from ...model.compute.events import MILESTONES
from ...model.compute.refs import Kind
from ...model.fleet import Fleet
from ...model.slices.state import Slice
from ..controller import PendingWork, Wakeup
from .waves import describe_wave, wave_repairs


def busy_slices(fleet: Fleet) -> dict[str, list[Slice]]:
    """Map each group's path to its slices that need work on the fabric."""
    busy: dict[str, list[Slice]] = {}
    for slice_ in fleet.slices_needing_drivers():
        if slice_.has_fabric_work and (owner := slice_.spec.owner_of_kind("group")):
            busy.setdefault(owner.path, []).append(slice_)
    return busy


def pending_group_work(fleet: Fleet, now: datetime, grace: timedelta) -> list[PendingWork]:
    found: list[PendingWork] = []
    for path, slices in busy_slices(fleet).items():
        group = fleet.compute.groups[path]
        driver, ref = group.driver, group.ref
        planners = {slice_.change.planned_by for slice_ in slices if slice_.change}
        needs_waking = driver is None or planners != {driver.run.workflow_id}
        if needs_waking or now - max(slice_.changed_at for slice_ in slices) >= grace:
            argument = {
                "verb": "takeOver",
                "kind": Kind.GROUP,
                "name": ref.name,
                "project": ref.project,
                "location": ref.location,
            }
            found.append(
                PendingWork(
                    workflow_id=f"group/{ref.name}/{group.created_position}",
                    workflow="ResumeGroup",
                    argument=argument,
                    summary=f"{ref.name}: {describe_wave(group, slices)}",
                    position=max(slice_.position for slice_ in slices),
                    driver=driver,
                    needs_waking=needs_waking,
                    is_repair=wave_repairs(group, slices),
                )
            )
    return found


def group_wakeups(before: Fleet, after: Fleet, event: Event) -> list[Wakeup]:
    group = before.compute.groups.get(event.ref.path) if isinstance(event, MILESTONES) else None
    return [Wakeup(workflow) for workflow in group.followers] if group else []
