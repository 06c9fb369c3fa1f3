"""Which groups the reconciler has to see to."""

from datetime import datetime, timedelta

from ...model.compute.refs import Kind
from ...model.fleet import Fleet
from ...model.slices.state import Slice
from ..controller import PendingWork


def busy_slices(fleet: Fleet) -> dict[str, list[Slice]]:
    """For each group's path, its slices that the fabric has work on."""
    busy: dict[str, list[Slice]] = {}
    for slice_ in fleet.slices.values():
        if slice_.spec.group and slice_.has_fabric_work:
            busy.setdefault(slice_.spec.group.path, []).append(slice_)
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
                    summary=f"See to the VMs of {ref.name}",
                    position=max(slice_.position for slice_ in slices),
                    driver=driver,
                    needs_waking=needs_waking,
                )
            )
    return found
