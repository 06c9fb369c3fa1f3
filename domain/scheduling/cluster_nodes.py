"""Placing pods on nodes: a user's own, or the fleet's. Trees are cached between decisions, which changes no answer."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from ..hardware import labels
from ..model.fleet import Fleet
from ..model.kubernetes.events import Site
from ..model.kubernetes.nodes import Node, NodeFilter, Resources
from ..model.kubernetes.spec import PodSet
from ..model.kubernetes.topology import TopologyRequest
from .fleet_nodes import PARTITION_SHAPES, machine_resources, pool_nodes, unusable_nodes
from .topology.placer import Placer
from .topology.request import Demand, Shares, shares_of
from .topology.tree import Tree

Bookings = dict[tuple[str, str], tuple[tuple[str, ...], Shares]]
"""By workload and pod set: the node of each pod, and what one pod takes."""
KEPT_TREES = 8
POOL_LABELS = {*labels.DEFAULT_LEVELS, labels.NODE_POOL, labels.INSTANCE_TYPE}
TPU_LABELS = {labels.ACCELERATOR, labels.TOPOLOGY, labels.SLICE, labels.INSTANCE_TYPE, labels.BLOCK, labels.SPOT}
TPU_LABELS.update(map(labels.partition_state_label, PARTITION_SHAPES))

_T = TypeVar("_T")
_trees: dict[object, tuple[tuple[Node, ...], Placer, Bookings]] = {}


def plain_nodes(fleet: Fleet, *, as_if_healthy: bool = False) -> tuple[Node, ...]:
    if fleet.cluster.listed_nodes is not None:
        return fleet.cluster.listed_nodes
    return pool_nodes(
        tuple(fleet.hardware.pools.values()), frozenset[str]() if as_if_healthy else unusable_nodes(fleet.hardware)
    )


def bookings_of(fleet: Fleet) -> Bookings:
    bound: Bookings = {("", node): ((node,), tuple(used.items())) for node, used in fleet.cluster.bound.items()}
    return bound | {
        (key, pod_set.name): (workload.admission.nodes[pod_set.name], shares_of(limiting_requests(fleet, pod_set)))
        for key, workload in fleet.cluster.workloads.items()
        if workload.admission and workload.admission.nodes
        for pod_set in workload.spec.pod_sets
        if pod_set.name in workload.admission.nodes
    }


def with_placer(nodes: tuple[Node, ...], site: Site, bookings: Bookings, ask: Callable[[Placer], _T]) -> _T:
    key = (id(nodes), site.topology, site.levels, site.labels)
    # A tree leaves the cache while it is in use. Another thread builds its own, and an error leaves none half booked.
    cached = _trees.pop(key, None)
    _, placer, booked = cached or (
        nodes,
        Placer(Tree(site.topology, site.levels, nodes, dict(site.labels))),
        Bookings(),
    )
    for old, new, sign in ((booked, bookings, -1), (bookings, booked, 1)):
        for names, shares in (booking for name, booking in old.items() if new.get(name) != booking):
            for node, pods in Counter(names).items():
                placer.tree.book(node, shares, sign * pods)
    answer = ask(placer)
    _trees[key] = nodes, placer, dict(bookings)
    for least_recent in list(_trees)[:-KEPT_TREES]:
        _trees.pop(least_recent, None)
    return answer


def known_labels(fleet: Fleet, pod_set: PodSet) -> set[str]:
    """The labels that selectors are held to on the simulated fleet."""
    if pod_set.tpu or pod_set.beside:
        return TPU_LABELS
    if pod_set.requests.get(labels.TPU):
        return (TPU_LABELS | set(labels.DEFAULT_LEVELS)) - {labels.SPOT, labels.TOPOLOGY, labels.SLICE}
    return POOL_LABELS


def limiting_requests(fleet: Fleet, pod_set: PodSet) -> Resources:
    """On the simulated fleet, a resource for which the catalog has no figure never limits."""
    if fleet.cluster.listed_nodes is not None:
        return pod_set.requests
    if pod_set.tpu:
        machines = [pod_set.tpu.shape.machine_type]
    elif pod_set.requests.get(labels.TPU):
        machines = []
    else:
        machines = [pool.machine_type for pool in fleet.hardware.pools.values()]
    figures = [machine_resources(machine) for machine in machines]
    return {
        resource: amount
        for resource, amount in pod_set.requests.items()
        if resource in labels.ACCELERATOR_RESOURCES or (figures and all(resource in each for each in figures))
    }


def demand_of(fleet: Fleet, pod_set: PodSet, site: Site, leader: PodSet | None = None) -> Demand:
    pods: NodeFilter = replace(pod_set.filter, tolerations=pod_set.filter.tolerations + site.tolerations)
    if fleet.cluster.listed_nodes is None:
        pods = pods.limited_to(known_labels(fleet, pod_set))
    request = (pod_set.topology if site.honours_annotations else None) or TopologyRequest()
    leading = shares_of(limiting_requests(fleet, leader)) if leader else None
    return Demand(pod_set.count, shares_of(limiting_requests(fleet, pod_set)), request, pods, leading)


def site_labels(fleet: Fleet, pod_set: PodSet, node_labels: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    known = None if fleet.cluster.listed_nodes is not None else known_labels(fleet, pod_set)
    return tuple(sorted(pair for pair in node_labels.items() if known is None or pair[0] in known))
