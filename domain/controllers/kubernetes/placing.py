"""Finding a place for all of a workload, or for none of it."""

from collections import defaultdict
from dataclasses import replace

from ...core.text import counted, listed
from ...hardware import labels
from ...model.fleet import Fleet
from ...model.kubernetes.events import Admission, Site, WorkloadAdmitted
from ...model.kubernetes.nodes import UNIT, Node, Resources, add_to, pods_that_fit
from ...model.kubernetes.queues import ClusterQueue, Flavor
from ...model.kubernetes.spec import PodSet
from ...model.kubernetes.state import Workload
from ...model.kubernetes.topology import TopologyRequest
from ...model.slices.spec import RepairPolicy
from ...model.transaction import Transaction
from ...scheduling.flavors import Blocked, Choice, choose_flavors
from ...scheduling.nodes import node_source
from ...scheduling.nodes.bookings import (
    Bookings,
    bookings_of,
    with_placer,
)
from ...scheduling.nodes.source import NodeSet, NodeSource
from ...scheduling.topology.placer import Placer
from ...scheduling.topology.request import Demand, NoFit, Shares, shares_of
from .slice_placing import form_slice, slices_for


def try_to_admit(
    transaction: Transaction, workload: Workload, queue: ClusterQueue | None, *, borrow: bool = True
) -> Transaction | Blocked:
    """Return a fork of `transaction` in which the workload is admitted, or what blocks it.

    Quota and hardware are taken together or not at all.
    """
    choice = choose_flavors(transaction.fleet, workload.spec, queue, borrow=borrow) if queue else Choice()
    if isinstance(choice, Blocked):
        return choice
    placing = _Placing(transaction.fork(), workload, choice)
    for pod_set in sorted(workload.spec.pod_sets, key=lambda each: bool(each.beside)):
        if blocked := placing.place(pod_set):
            return blocked
    quota = tuple((flavor, resource, amount) for (flavor, resource), amount in choice.quota.items())
    admission = replace(placing.admission, cluster_queue=queue.name if queue else None, quota=quota)
    placing.transaction.emit(WorkloadAdmitted(workload.spec.key, admission), cause=workload.position)
    return placing.transaction


def site_for(fleet: Fleet, pod_set: PodSet, flavor: Flavor | None) -> Site | None:
    """Return the topology to place a pod set in.

    A flavor without a topology gives None, and then only quota is checked.
    """
    queues, source = fleet.cluster.queues, node_source(fleet)
    if flavor and (topology := queues.topologies.get(flavor.topology or "")):
        return Site(
            topology.name, topology.levels, source.checked_labels(pod_set, flavor.node_labels), flavor.tolerations
        )
    if flavor:
        return None
    if pod_set.topology is None or queues.exist:
        return Site("nodes", (labels.HOSTNAME,), honours_annotations=False)
    return Site("gke-default", source.default_levels(pod_set.topology))


class _Placing:
    def __init__(self, transaction: Transaction, workload: Workload, choice: Choice) -> None:
        self.transaction = transaction
        self.admission = Admission()
        self._workload = workload
        self._spec = workload.spec
        self._choice = choice
        self._bookings: Bookings = bookings_of(transaction.fleet)
        self._done: set[str] = set()

    @property
    def _source(self) -> NodeSource:
        return node_source(self.transaction.fleet)

    def place(self, pod_set: PodSet) -> Blocked | None:
        fleet, forms_slices = self.transaction.fleet, self._source.forms_slices
        if pod_set.beside and not forms_slices:
            return self._beside_its_gang(pod_set)
        if (
            pod_set.name in self._done
            or pod_set.count == 0
            or pod_set.beside
            or self._source.finds_ordinary_node(pod_set)
        ):
            return None
        if pod_set.tpu and (forms_slices or pod_set.tpu.source == "static"):
            gang = self._spec.gangs()[pod_set.tpu.gang]
            self._done.update(each.name for each in gang)
            if not forms_slices:
                return self._on_static_pools(gang)
            gang = [self._held_to_its_flavor(each) for each in gang]
            names = slices_for(self.transaction, self._workload, gang, self.admission.slice_names)
            if isinstance(names, Blocked):
                return names
            self.admission.slices[pod_set.tpu.gang] = names
            return None
        pair = [each for each in self._spec.pod_sets if pod_set.group and each.group == pod_set.group]
        # The smaller pod set is the leader. If both have the same count, the second is.
        leader, workers = sorted(pair, key=lambda each: -each.count)[::-1] if pair else (None, pod_set)
        self._done.update(each.name for each in pair)
        site = site_for(fleet, workers, self._choice.flavors.get(workers.name))
        return self._on_nodes(workers, leader, site) if site else None

    def _held_to_its_flavor(self, pod_set: PodSet) -> PodSet:
        """Kueue adds a flavor's labels to the selectors of the pods that it admits."""
        added = self._choice.flavors.get(pod_set.name, Flavor("")).node_labels
        return replace(pod_set, filter=replace(pod_set.filter, selector=(*pod_set.filter.selector, *added.items())))

    def _free(self) -> dict[str, Resources]:
        nodes = self._source.nodes()
        free = {node.name: node.unused() for node in nodes}
        for names, shares in self._bookings.values():
            for name in names:
                add_to(free[name], shares, -1)
        return free

    def _beside_its_gang(self, pod_set: PodSet) -> Blocked | None:
        gang = self._spec.gangs()[pod_set.beside or ""]
        hosts = dict.fromkeys(name for each in gang for name in self.admission.nodes.get(each.name, ()))
        free, shares = self._free(), shares_of(pod_set.requests)
        names = [name for name in hosts for _ in range(min(pod_set.count, pods_that_fit(free[name], shares)[0]))]
        if hosts and len(names) < pod_set.count:
            return Blocked("capacity", f"pod set {pod_set.name} has no chips, and no room beside the pods that do.")
        self._book(pod_set, names[: pod_set.count])
        return None

    def _on_nodes(self, workers: PodSet, leader: PodSet | None, site: Site) -> Blocked | None:
        fleet = self.transaction.fleet
        demand, nodes = self._source.demand_of(workers, site, leader), self._source.node_set()
        if (vms := self._source.single_vms(workers)) is not None:
            nodes = vms.node_set
            demand = _with_whole_vms(demand)

        def ask(placer: Placer) -> tuple[list[str], list[str]] | NoFit:
            found = placer.place(demand, fleet.cluster.policy)
            if isinstance(found, NoFit):
                return found
            leading = placer.tree.nodes_for([(found.leader, 1)], demand.leader or ()) if found.leader else []
            return placer.tree.nodes_for(found.workers, demand.per_pod), leading

        found = with_placer(nodes, site, self._bookings, ask)
        if isinstance(found, NoFit):
            return self._explain(workers, demand, site, nodes, found)
        # A swap knows nothing of topology levels, so a workload that is held to one is placed anew instead.
        is_confined = demand.topology.mode == "required" or bool(demand.topology.layers)
        repair = RepairPolicy.NONE if is_confined else self._spec.repair
        for pod_set, names in zip((workers, leader), found, strict=True):
            if pod_set and vms is not None and pod_set.has_accelerators:
                slices = (form_slice(self.transaction, self._workload, vms.placements[name], repair) for name in names)
                self.admission.slices[pod_set.name] = tuple(slices)
            elif pod_set:
                self._book(pod_set, names)
                self.admission.sites[pod_set.name] = site
        return None

    def _on_static_pools(self, gang: list[PodSet]) -> Blocked | None:
        """Each slice takes a whole node pool of exactly its shape."""
        request = gang[0].tpu
        assert request
        flavor = self._choice.flavors.get(gang[0].name) or Flavor("")
        pods = self._source.demand_of(gang[0], Site("", (), tolerations=flavor.tolerations))
        free = self._free()
        pools = defaultdict[str, list[Node]](list)
        for node in sorted(self._source.nodes(), key=lambda node: node.name):
            if replace(pods.filter, tolerations=()).objection(replace(node, taints=())) is None:
                single = request.shape.vm_count == 1
                pools[node.name if single else node.labels.get(labels.NODE_POOL, "")].append(node)
        shaped = [nodes for _, nodes in sorted(pools.items()) if len(nodes) == request.shape.vm_count]
        healthy = [
            nodes for nodes in shaped if all(node.schedulable and not pods.filter.objection(node) for node in nodes)
        ]
        usable = [
            nodes
            for nodes in healthy
            if all(
                pods_that_fit(free[node.name], pods.per_pod)[0] and flavor.node_labels.items() <= node.labels.items()
                for node in nodes
            )
        ]
        wanted = sum(pod_set.count for pod_set in gang) // request.shape.vm_count
        if len(usable) < wanted:
            return Blocked(
                "health" if len(healthy) < wanted <= len(shaped) else "capacity",
                f"pod set {gang[0].name} needs {counted(wanted, 'free node pool')} of exactly {request.shape} "
                f"({counted(request.shape.vm_count, 'node')}). The cluster has {len(shaped)} of that shape, "
                f"{len(healthy)} of them healthy and {len(usable)} free, with room for all that a pod requests.",
            )
        names = iter(node.name for nodes in usable for node in nodes)
        for pod_set in gang:
            self._book(pod_set, [next(names) for _ in range(pod_set.count)])
        return None

    def _book(self, pod_set: PodSet, names: list[str]) -> None:
        self.admission.nodes[pod_set.name] = tuple(names)
        self._bookings[self._spec.key, pod_set.name] = (
            tuple(names),
            shares_of(self._source.limiting_requests(pod_set)),
        )

    def _explain(self, pod_set: PodSet, demand: Demand, site: Site, nodes: NodeSet, no_fit: NoFit) -> Blocked:
        def fits(among: NodeSet, wanted: Demand) -> bool:
            return not isinstance(with_placer(among, site, self._bookings, lambda placer: placer.place(wanted)), NoFit)

        reason = f"pod set {pod_set.name}: {no_fit}."
        if no_fit.total_nodes == 0:
            advice = "" if nodes.nodes else " Add nodes with --pool."
            reason += (
                " No ready node has the labels "
                f"{listed([*site.levels, *(f'{k}={v}' for k, v in site.labels)], 8)}.{advice}"
            )
        if nodes.withheld and fits(NodeSet(nodes.nodes), demand):
            return Blocked("health", f"{reason} It would fit but for nodes that are not ready or are cordoned.")
        loose = replace(demand, topology=TopologyRequest("preferred", site.levels[0]))
        return Blocked("fragmentation" if fits(nodes, loose) else "capacity", reason)


def _with_whole_vms(demand: Demand) -> Demand:
    """A VM of the fleet has one owner, so a pod that asks for some of its chips takes them all."""

    def whole(shares: Shares) -> Shares:
        return tuple(
            (name, max(amount, 4 * UNIT) if name == labels.TPU and amount else amount) for name, amount in shares
        )

    return replace(demand, per_pod=whole(demand.per_pod), leader=demand.leader and whole(demand.leader))
