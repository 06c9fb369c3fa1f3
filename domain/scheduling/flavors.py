"""Choosing a flavor for each pod set, within its queue's quota."""

from collections import Counter
from dataclasses import dataclass, field, replace

from ..hardware.labels import ACCELERATOR_RESOURCES
from ..model.fleet import Fleet
from ..model.kubernetes.nodes import PODS, UNIT, Node, Resources, amount_text
from ..model.kubernetes.queues import ClusterQueue, Flavor, Quota, ResourceGroup
from ..model.kubernetes.spec import PodSet, Queues, WorkloadSpec
from .quota import Usage, available, usage_of


@dataclass(frozen=True, slots=True)
class Blocked:
    waiting_for: str
    """This is `quota`, `capacity`, `fragmentation`, `health` or `queue`."""
    reason: str


@dataclass(slots=True)
class Choice:
    flavors: dict[str, Flavor] = field(default_factory=dict[str, Flavor])
    """This maps each pod set to the flavor whose labels and topology place it."""
    quota: Counter[tuple[str, str]] = field(default_factory=Counter[tuple[str, str]])
    borrows: bool = False


def requests_in(group: ResourceGroup, pod_set: PodSet) -> Resources:
    wanted = pod_set.requests | {PODS: UNIT}
    return {resource: wanted[resource] * pod_set.count for resource in group.covered if wanted.get(resource)}


def choose_flavors(
    fleet: Fleet, spec: WorkloadSpec, queue: ClusterQueue, *, borrow: bool = True, usage: Usage | None = None
) -> Choice | Blocked:
    """`usage` stands in for the quota that is in use now."""
    queues, in_use, choice = fleet.cluster.queues, usage_of(fleet) if usage is None else usage, Choice()

    def quota_left(flavor: str, resource: str, *, borrow: bool) -> int:
        free = available(queue, queues.cluster_queues.values(), in_use, flavor, resource, borrow=borrow)
        return free - choice.quota[flavor, resource]

    for together in _sharing_a_flavor(spec):
        # A pod set that asks for nothing still needs a flavor to be placed by.
        for group in [each for each in queue.groups if any(requests_in(each, s) for s in together)] or queue.groups[:1]:
            needed = sum((Counter(requests_in(group, pod_set)) for pod_set in together), Counter[str]())
            objections: list[str] = []
            for name in group.flavors:
                unsuited = next(filter(None, (unsuitability(queues, queue, name, each) for each in together)), None)
                lacks = [
                    _lack(resource, amount, free, group.flavors[name].get(resource, Quota(0)))
                    for resource, amount in needed.items()
                    if (free := quota_left(name, resource, borrow=borrow)) < amount
                ]
                if not unsuited and not lacks:
                    choice.borrows |= any(
                        quota_left(name, resource, borrow=False) < amount for resource, amount in needed.items()
                    )
                    choice.quota.update({(name, resource): amount for resource, amount in needed.items()})
                    for pod_set in together:
                        if pod_set.name not in choice.flavors or set(needed) & set(ACCELERATOR_RESOURCES):
                            choice.flavors[pod_set.name] = queues.flavors[name]
                    break
                objections.append(
                    f"flavor {name} {unsuited}" if unsuited else f"in flavor {name} it {' and '.join(lacks)}"
                )
            else:
                return Blocked("quota", f"pod set {together[-1].name} in queue {queue.name}: {'; '.join(objections)}.")
    return choice


def unsuitability(queues: Queues, queue: ClusterQueue, name: str, pod_set: PodSet) -> str | None:
    flavor = queues.flavors.get(name)
    if flavor is None:
        return "does not exist"
    pods = replace(pod_set.filter, tolerations=pod_set.filter.tolerations + flavor.tolerations)
    if objection := pods.limited_to(set(flavor.node_labels)).objection(
        Node(name, flavor.node_labels, {}, flavor.node_taints)
    ):
        return f"does not suit its pods ({objection})"
    topology = queues.topologies.get(flavor.topology or "")
    if pod_set.tpu or pod_set.beside:
        return None
    if pod_set.topology:
        missing = [level for level in pod_set.topology.levels if topology and level not in topology.levels]
        return "has no topology" if topology is None else f"lacks the level {missing[0]}" if missing else None
    all_flavors = map(queues.flavors.get, queue.flavor_names)
    if topology and not all(each and each.topology for each in all_flavors):
        return "takes only pods with a topology annotation, since the queue has other flavors too"
    return None


def _sharing_a_flavor(spec: WorkloadSpec) -> list[list[PodSet]]:
    together: dict[tuple[bool, str], list[PodSet]] = {}
    for pod_set in spec.pod_sets:
        together.setdefault((bool(pod_set.group), pod_set.group or pod_set.name), []).append(pod_set)
    return list(together.values())


def _lack(resource: str, needed: int, free: int, quota: Quota) -> str:
    wanted, left, nominal = (amount_text(resource, amount) for amount in (needed, max(free, 0), quota.nominal))
    return f"needs {wanted} {resource}, and {left} is left (nominal quota {nominal})"
