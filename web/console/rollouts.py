"""How far a group has got."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ...domain.controllers.compute.status import Census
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
    census: Census
    state: str
    done: int
    """Up to date and available."""
    starting: int
    """Up to date, and on their way."""
    outdated: int
    by_template: dict[str, int]


def rollout_of(census: Census) -> Rollout:
    outdated = {instance.name for instance in census.outdated}
    current = [instance for instance in census.live if instance.name not in outdated]
    done = sum(map(census.is_available, current))
    by_template = Counter(instance.version.template.name for instance in census.live)
    starting = sum(not census.is_available(each) and not census.has_failed(each) for each in current)
    return Rollout(
        census, "FAILED" if census.slice_failure else census.state, done, starting, len(outdated), dict(by_template)
    )


def members_of(census: Census) -> list[Member]:
    vms = {vm.name: vm for slice_ in census.slices for vm in view_vms(slice_)}
    outdated = {instance.name for instance in census.outdated}
    return [Member(each, vms.get(each.name), each.name in outdated, census.health_of(each)) for each in census.all]


def place_of(ref: Ref) -> str:
    """Its zone or region."""
    return ref.location.partition("/")[2]
