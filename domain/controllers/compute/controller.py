"""What every group does next. It looks only at the present state, so it can run after any decision."""

from datetime import datetime

from ...core.text import counted, listed
from ...model.compute import events
from ...model.compute.state import CurrentAction
from ...model.fleet import Fleet
from ...model.transaction import Draft
from ..slices.scheduler import admit_waiters
from .autoscaling import autoscale, next_resize_at
from .lifecycle import deadlines, follow_instances, ready_at
from .rollout import bulk_shortfall, converge
from .status import Census
from .transitions import GroupDraft, names_of


def advance_groups(draft: Draft) -> None:
    for group in list(draft.fleet.compute.groups.values()):
        work = GroupDraft(draft, group.ref)
        position = None
        while position != draft.fleet.position:  # Steps that need no hardware follow one another at once.
            position = draft.fleet.position
            follow_instances(work)
            autoscale(work)
            converge(work)
            if position != draft.fleet.position:
                admit_waiters(draft)
    for group in list(draft.fleet.compute.groups.values()):
        _report(GroupDraft(draft, group.ref))


def next_group_deadline(fleet: Fleet) -> datetime | None:
    """When a group next has something to do with nobody asking."""
    times: list[datetime | None] = []
    for group in fleet.compute.groups.values():
        times += [*deadlines(Census(fleet, group)), next_resize_at(fleet.compute, group)]
    return min(filter(None, times), default=None)


def _report(work: GroupDraft) -> None:
    group, census = work.group, work.census
    if group.deleting and not group.instances:
        work.emit(events.GroupDeleted(work.ref))
    elif census.is_stable:
        if not group.settled:
            work.emit(events.GroupSettled(work.ref, census.is_reached, census.slice_failure), cause=group.position)
    elif stall := _stall(work):
        if stall[0] != group.stall:
            work.emit(events.GroupStalled(work.ref, *stall), cause=group.position)
    elif group.stall:
        work.emit(events.GroupUnstalled(work.ref))


def _stall(work: GroupDraft) -> tuple[str, str] | None:
    """Why the group cannot go on by itself, and the kind of cause. Another try at a failing VM is no progress."""
    census, group = work.census, work.group
    for instance in census.all:
        slice_ = census.slice_of(instance)
        is_another_try = instance.failures and bool(group.stall)
        if (slice_ and slice_.has_fabric_work and not is_another_try) or ready_at(census, instance):
            return None
    if shortfall := bulk_shortfall(work):
        needs = f"it needs {shortfall[0]} of {work.shape_of(group.config.goal.base)}"
        return f"a BULK group starts when all VMs fit: {needs}, and {shortfall[1]} would fit now", "capacity"
    if blocked := [slice_ for slice_ in census.slices if slice_.blocked and slice_.change]:
        first = blocked[0]
        what = "its slice" if group.config.is_multi_host else counted(len(blocked), "VM")
        surging = census.rolling and len(census.all) > group.size
        lack = f"no room to surge, so {what} cannot start" if surging else f"no room for {what}"
        advice = " Free some capacity, or raise maxUnavailable." if surging else ""
        return f"{lack}. It is {first.reason}{advice}", str(first.blocked)
    if failing := [instance for instance in census.live if instance.last_error]:
        return f"{listed(names_of(failing))} could not be created: {failing[0].last_error}. It tries again.", "failure"
    acting = [instance for instance in census.live if instance.action is not CurrentAction.NONE]
    if unhealthy := [instance for instance in acting if not census.is_healthy(instance)]:
        templates = listed(list(dict.fromkeys(instance.version.template.name for instance in unhealthy)))
        held = f" The budget allows no more, so it has {counted(len(census.rolling), 'VM')} left to update."
        never = f"{listed(names_of(unhealthy))}, from {templates}, never passed the health check."
        return never + (held if census.rolling else ""), "unhealthy"
    if any(slice_.has_fabric_work for slice_ in census.slices):
        return None
    down = [instance for instance in census.live if not census.is_available(instance)]
    return (
        f"the availability budget is used up by {listed(names_of(down))}. Re-create what is down, or raise it.",
        "budget",
    )
