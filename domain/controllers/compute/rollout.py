"""Bringing a group to its size and its versions, within the surge and availability budgets."""

from collections import defaultdict
from functools import cache

from ...model.compute import events
from ...model.compute.bodies import Action
from ...model.compute.config import Version
from ...model.compute.state import CurrentAction, Instance
from ...scheduling.queue import claims_ahead
from .templates import update_action
from .transitions import GroupTransaction, names_of


def converge(work: GroupTransaction) -> None:
    if work.group.size == 0 or work.group.config.is_multi_host:
        _all_or_nothing(work)
        return
    _shrink(work)
    substituted, spoken_for = _update_in_place(work)
    _retire(work, substituted)
    _grow(work, substituted, spoken_for)


def bulk_shortfall(work: GroupTransaction) -> tuple[int, int] | None:
    """For a single-host BULK group that is to start: how many VMs it needs, and how many fit, if too few do."""
    group, fleet = work.group, work.transaction.fleet
    if not group.config.bulk or group.config.is_multi_host or work.status.live or not group.size:
        return None
    fitting = claims_ahead(fleet, priority=0).count_fitting(fleet.hardware, work.shape_of(group.config.goal.base))
    return (group.size, fitting) if fitting < group.size else None


def _all_or_nothing(work: GroupTransaction) -> None:
    group = work.group
    if group.size == 0:
        work.retire(work.status.live, "because the group is to be empty")
    elif not group.instances:  # After a resize to 0 and back, the old slice goes first.
        work.create([group.config.goal.base] * group.size)


def _shrink(work: GroupTransaction) -> None:
    """Delete VMs beyond the target size. Those that an update will replace are left to its budget."""
    status = work.status
    rolling, outdated = set(names_of(status.rolling)), set(names_of(status.outdated))
    staying = [instance for instance in reversed(status.live) if instance.name not in rolling]
    excess = max(0, len(staying) - work.group.size)
    staying.sort(key=lambda instance: (status.is_available(instance), instance.name not in outdated))
    work.retire(staying[:excess], "to reach the target size")


def _update_in_place(work: GroupTransaction) -> tuple[list[Instance], list[Version]]:
    """Refresh and re-create what the budget allows.

    Return the VMs that need substitutes instead, and the versions of those that still wait for their turn.
    """
    status, policy = work.status, work.group.config.update
    unavailable = status.budget.max_unavailable
    may_stop = status.budget.may_stop(status.available)
    # A refresh takes no VM down, but it goes no faster than a replacement would, so a bad one stalls too.
    unproven = sum(vm.action is not CurrentAction.NONE or not status.is_running(vm) for vm in status.live)
    may_refresh = max(unavailable, 1) - unproven
    now = defaultdict[tuple[bool, Version], list[Instance]](list)
    substituted: list[Instance] = status.rolling[len(status.lacking) :]
    spoken_for: list[Version] = []

    @cache
    def action_for(old: Version, new: Version, floor: Action) -> Action:
        return update_action(status.template(old), status.template(new), floor)

    for instance, version in zip(status.rolling, status.lacking, strict=False):
        replaces = action_for(instance.version, version, instance.selected or policy.floor) == "REPLACE"
        # A selective update keeps names, as Compute Engine's does, unless the budget lets no VM be down.
        if replaces and not (policy.keeps_names or (instance.selected and unavailable)):
            substituted.append(instance)
            continue
        is_free = not status.is_available(instance) or (not replaces and instance.action is CurrentAction.REFRESHING)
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


def _retire(work: GroupTransaction, substituted: list[Instance]) -> None:
    status = work.status
    idle = [instance for instance in substituted if not status.is_available(instance)]
    serving = [instance for instance in substituted if status.is_available(instance)]
    work.retire(idle + serving[: max(0, status.budget.may_stop(status.available))], "to update the group")


def _grow(work: GroupTransaction, substituted: list[Instance], spoken_for: list[Version]) -> None:
    status, group = work.status, work.group
    if bulk_shortfall(work) or (group.config.bulk and status.all and not status.live and not substituted):
        return
    leaving = set(names_of(substituted))
    missing = group.size - sum(instance.name not in leaving for instance in status.live)
    allowed = status.budget.may_create(len(status.all))
    versions = list(status.lacking)
    for version in spoken_for:
        versions.remove(version)
    work.create(versions[: max(0, min(missing, allowed))])
