"""The progress of a group's rollout."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ...domain.controllers.compute.status import GroupStatus
from ...domain.model.compute.refs import Ref
from ...domain.model.compute.state import Instance
from ...domain.views.slices import VmView, view_vms


class Member(NamedTuple):
    instance: Instance
    vm: VmView | None
    is_outdated: bool
    health: str


@dataclass(frozen=True)
class Rollout:
    status: GroupStatus
    state: str
    done: int
    """This many VMs are up to date and available."""
    starting: int
    """This many VMs are up to date and still starting."""
    outdated: int
    by_template: dict[str, int]


def rollout_of(status: GroupStatus) -> Rollout:
    outdated = {instance.name for instance in status.outdated}
    current = [instance for instance in status.live if instance.name not in outdated]
    done = sum(map(status.is_available, current))
    by_template = Counter(instance.version.template.name for instance in status.live)
    starting = sum(not status.is_available(each) and not status.has_failed(each) for each in current)
    return Rollout(
        status, "FAILED" if status.slice_failure else status.state, done, starting, len(outdated), dict(by_template)
    )


def members_of(status: GroupStatus) -> list[Member]:
    vms = {vm.name: vm for slice_ in status.slices for vm in view_vms(slice_)}
    outdated = {instance.name for instance in status.outdated}
    return [Member(each, vms.get(each.name), each.name in outdated, status.health_of(each)) for each in status.all]


def place_of(ref: Ref) -> str:
    """Return the name of the resource's zone or region."""
    return ref.location.partition("/")[2]
