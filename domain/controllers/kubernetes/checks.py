"""Mistakes in a workload that show only when it is checked against the queues and the fleet."""

from collections.abc import Iterator
from typing import NamedTuple

from ...core.errors import InvalidRequest, suggestion
from ...core.text import listed, quoted
from ...hardware import labels
from ...model.fleet import Fleet
from ...model.kubernetes.queues import ClusterQueue
from ...model.kubernetes.spec import PodSet, Queues, WorkloadSpec
from ...scheduling.nodes import node_source
from ...scheduling.topology.placer import check_levels


class Problem(NamedTuple):
    aspect: str
    """This names the manifest's field that is wrong, so that its line can be shown."""
    message: str


def problems_of(fleet: Fleet, spec: WorkloadSpec) -> list[Problem]:
    queues = fleet.cluster.queues
    problems = list(_queue_problems(queues, spec)) if queues.exist and spec.queue else []
    queue = queues.cluster_queue_of(spec)
    for pod_set in spec.pod_sets:
        if queue and not problems:
            covered = {resource for group in queue.groups for resource in group.covered}
            for resource in (name for name, amount in pod_set.requests.items() if amount and name not in covered):
                message = f"Pod set {pod_set.name} requests {resource}, which the queue {queue.name} does not cover."
                problems.append(
                    Problem(
                        f"{pod_set.name}:resources",
                        f"{message} Add it to coveredResources with a quota, or drop the request.",
                    )
                )
        if not problems and (unknown := _level_problem(fleet, queue, pod_set)):
            problems.append(Problem(f"{pod_set.name}:topology", unknown))
        if pod_set.tpu and pod_set.tpu.source != "static":
            unmet = node_source(fleet).unmet_requirements(pod_set.tpu.shape)
            problems += [Problem(f"{pod_set.name}:tpu", message) for message in unmet]
    return problems


def _queue_problems(queues: Queues, spec: WorkloadSpec) -> Iterator[Problem]:
    local = queues.local_queues.get(f"{spec.namespace}/{spec.queue}")
    queue = queues.cluster_queue_of(spec)
    if local is None:
        hint = suggestion(
            spec.queue or "", (each.name for each in queues.local_queues.values() if each.namespace == spec.namespace)
        )
        known = listed(sorted(queues.local_queues)) or "none"
        yield Problem(
            "queue", f"There is no LocalQueue {quoted(spec.queue)} in namespace {spec.namespace}.{hint} Known: {known}."
        )
    elif queue is None:
        yield Problem(
            "queue",
            (
                f"The LocalQueue {local.name} points to the ClusterQueue {local.cluster_queue}, "
                "which does not exist. Add it."
            ),
        )
    else:
        own = {"kubernetes.io/metadata.name": spec.namespace}
        if queue.namespaces is None or not all(each.holds(own) for each in queue.namespaces):
            yield Problem(
                "queue",
                (
                    f"The ClusterQueue {queue.name} does not admit namespace {spec.namespace}. "
                    f"Set its namespaceSelector: {{}} admits all."
                ),
            )
        for name in queue.flavor_names:
            flavor = queues.flavors.get(name)
            if flavor is None or (flavor.topology and flavor.topology not in queues.topologies):
                missing = f"the Topology {flavor.topology}" if flavor else f"the ResourceFlavor {name}"
                yield Problem(
                    "queue", f"The ClusterQueue {queue.name} is inactive, since {missing} does not exist. Add it."
                )
    if spec.priority_class and spec.priority_class not in queues.priority_classes:
        hint = suggestion(spec.priority_class, queues.priority_classes)
        yield Problem(
            "priority",
            f"There is no WorkloadPriorityClass {quoted(spec.priority_class)}.{hint} Add it, or drop the label.",
        )


def _level_problem(fleet: Fleet, queue: ClusterQueue | None, pod_set: PodSet) -> str | None:
    queues = fleet.cluster.queues
    if (
        pod_set.topology is None
        or (pod_set.tpu and node_source(fleet).forms_slices)
        or (queues.exist and queue is None)
    ):
        return None
    choices = {"gke-default": labels.DEFAULT_LEVELS}
    if queue:
        names = (queues.flavors[name].topology for name in queue.flavor_names)
        choices = {name: queues.topologies[name].levels for name in names if name}
    refusals: list[str] = []
    for name, levels in choices.items():
        try:
            check_levels(levels, pod_set.topology, name)
        except InvalidRequest as error:
            refusals.append(str(error))
    if not choices and queue:
        return (
            f"Pod set {pod_set.name} asks for a topology, "
            f"but no flavor of {queue.name} has one. Set a flavor's topologyName."
        )
    return refusals[0] if len(refusals) == len(choices) else None
