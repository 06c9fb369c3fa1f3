"""Bringing a group to its size and its versions, within the surge and availability budgets."""

from collections import defaultdict
from functools import cache

from ...model.compute import events
from ...model.compute.bodies import Action
from ...model.compute.config import Version
from ...model.compute.state import CurrentAction, Instance
from ...scheduling.queue import claims_ahead
from .status import Census
from .templates import update_action
from .transitions import GroupDraft, names_of


def converge(work: GroupDraft) -> None:
    if work.group.size == 0 or work.group.config.is_multi_host:
        _all_or_nothing(work)
        return
    _shrink(work)
    substituted, spoken_for = _update_in_place(work)
    _retire(work, substituted)
    _grow(work, substituted, spoken_for)


def bulk_shortfall(work: GroupDraft) -> tuple[int, int] | None:
    """For a single-host BULK group that is to start: how many VMs it needs, and how many fit, if too few do."""
    group, fleet = work.group, work.draft.fleet
    if not group.config.bulk or group.config.is_multi_host or work.census.live or not group.size:
        return None
    fitting = claims_ahead(fleet, priority=0).count_fitting(fleet.hardware, work.shape_of(group.config.goal.base))
    return (group.size, fitting) if fitting < group.size else None


def _all_or_nothing(work: GroupDraft) -> None:
    group = work.group
    if group.size == 0:
        work.retire(work.census.live, "because the group is to be empty")
    elif not group.instances:  # After a resize to 0 and back, the old slice goes first.
        work.create([group.config.goal.base] * group.size)


def _shrink(work: GroupDraft) -> None:
    """Delete VMs beyond the target size. Those that an update will replace are left to its budget."""
    census = work.census
    rolling, outdated = set(names_of(census.rolling)), set(names_of(census.outdated))
    staying = [instance for instance in reversed(census.live) if instance.name not in rolling]
    excess = max(0, len(staying) - work.group.size)
    staying.sort(key=lambda instance: (census.is_available(instance), instance.name not in outdated))
    work.retire(staying[:excess], "to reach the target size")


def _update_in_place(work: GroupDraft) -> tuple[list[Instance], list[Version]]:
    """Refresh and re-create what the budget allows.

    Return the VMs that need substitutes instead, and the versions of those that still wait for their turn.
    """
    census, policy = work.census, work.group.config.update
    _, unavailable = policy.budget(work.group.size)
    may_stop = _spare_availability(census)
    # A refresh takes no VM down, but it goes no faster than a replacement would, so a bad one stalls too.
    unproven = sum(vm.action is not CurrentAction.NONE or not census.is_running(vm) for vm in census.live)
    may_refresh = max(unavailable, 1) - unproven
    now = defaultdict[tuple[bool, Version], list[Instance]](list)
    substituted: list[Instance] = census.rolling[len(census.lacking) :]
    spoken_for: list[Version] = []

    @cache
    def action_for(old: Version, new: Version, floor: Action) -> Action:
        return update_action(census.template(old), census.template(new), floor)

    for instance, version in zip(census.rolling, census.lacking, strict=False):
        replaces = action_for(instance.version, version, instance.selected or policy.floor) == "REPLACE"
        # A selective update keeps names, as Compute Engine's does, unless the budget lets no VM be down.
        if replaces and not (policy.keeps_names or (instance.selected and unavailable)):
            substituted.append(instance)
            continue
        is_free = not census.is_available(instance) or (not replaces and instance.action is CurrentAction.REFRESHING)
        if is_free or (may_stop if replaces else may_refresh) > 0:
            now[replaces, version].append(instance)
            may_stop -= replaces and not is_free
            may_refresh -= not replaces and not is_free
        else:
            spoken_for.append(version)
    for (replaces, version), instances in now.items():
        if replaces:
            work.recreate(instances, version, f"to update to {version.template.name}")
        else:
            work.emit(events.InstancesRefreshed(work.ref, names_of(instances), version))
    return substituted, spoken_for


def _retire(work: GroupDraft, substituted: list[Instance]) -> None:
    census = work.census
    idle = [instance for instance in substituted if not census.is_available(instance)]
    serving = [instance for instance in substituted if census.is_available(instance)]
    work.retire(idle + serving[: max(0, _spare_availability(census))], "to update the group")


def _grow(work: GroupDraft, substituted: list[Instance], spoken_for: list[Version]) -> None:
    census, group = work.census, work.group
    if bulk_shortfall(work) or (group.config.bulk and census.all and not census.live and not substituted):
        return
    leaving = set(names_of(substituted))
    missing = group.size - sum(instance.name not in leaving for instance in census.live)
    # A VM that is being deleted still has its hardware, so it counts against the surge.
    allowed = group.size + group.config.update.budget(group.size)[0] - len(census.all)
    versions = list(census.lacking)
    for version in spoken_for:
        versions.remove(version)
    work.create(versions[: max(0, min(missing, allowed))])


def _spare_availability(census: Census) -> int:
    size = census.group.size
    return census.available - (size - census.config.update.budget(size)[1])
