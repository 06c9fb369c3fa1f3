"""What an answer takes for granted, where the fleet or the files do not say."""

from collections.abc import Iterator

from ..controllers.kubernetes.placing import is_ordinary
from ..hardware import labels
from ..model.fleet import Fleet
from ..model.kubernetes.spec import PodSet, WorkloadSpec
from ..scheduling.cluster_nodes import known_labels, limiting_requests


def assumptions_of(fleet: Fleet, spec: WorkloadSpec) -> Iterator[str]:
    queues = fleet.cluster.queues
    if not queues.exist:
        yield "There are no Kueue queues, so quota is unlimited."
    elif spec.queue is None:
        yield f"{spec.name} has no queue label, so it bypasses quota, and Kueue ignores any topology annotation on it."
    if (
        spec.pod_priority_class
        and not spec.priority_class
        and f"pod/{spec.pod_priority_class}" not in queues.priority_classes
    ):
        yield f"{spec.name}: the PriorityClass {spec.pod_priority_class} is not in the files, so its priority is 0."
    queue = queues.cluster_queue_of(spec)
    flavors = [queues.flavors[name] for name in (queue.flavor_names if queue else ()) if name in queues.flavors]
    for pod_set in spec.pod_sets:
        if not pod_set.tpu and not pod_set.beside and flavors and not all(flavor.topology for flavor in flavors):
            yield f"{spec.name}: in a flavor without a topology only quota is checked, and its pods get no nodes."
            if not any(flavor.topology for flavor in flavors):
                continue
        if fleet.cluster.listed_nodes is not None and pod_set.tpu and pod_set.tpu.source in ("dynamic", "existing"):
            yield (
                f"{spec.name}: on your own nodes the chips of pod set {pod_set.name} are a plain resource. "
                "Only Kueue's topology annotations keep its pods together, and partition health is not checked."
            )
        if fleet.cluster.listed_nodes is None:
            wanted = pod_set.filter.keys() | {key for flavor in flavors for key in flavor.node_labels}
            yield from (f"{spec.name}: {text}" for text in _on_the_fleet(fleet, pod_set, wanted))


def _on_the_fleet(fleet: Fleet, pod_set: PodSet, selected: set[str]) -> Iterator[str]:
    if is_ordinary(fleet, pod_set):
        yield f"pod set {pod_set.name} requests no accelerator, and is taken to find an ordinary node."
        return
    if pod_set.tpu and pod_set.tpu.source in ("dynamic", "static"):
        asked_by = (
            "its topology annotation" if pod_set.tpu.source == "dynamic" else "its selectors, as if node pools existed"
        )
        yield f"slices of {pod_set.tpu.shape} are formed on demand for {asked_by}."
    if pod_set.tpu and pod_set.topology:
        yield f"pod set {pod_set.name} is placed by its slices, and not by Kueue's topology annotations."
    if pod_set.beside:
        yield f"pod set {pod_set.name} has no chips, and is taken to fit beside a TPU pod."
        return
    if not pod_set.tpu and pod_set.requests.get(labels.TPU):
        yield f"pod set {pod_set.name} names no TPU topology, so each pod takes one four-chip VM."
    for key in sorted(selected - known_labels(fleet, pod_set)):
        yield f"the selector on {key} is taken to match, since the fleet lacks that label or picks the nodes itself."
    for resource in sorted(pod_set.requests.keys() - limiting_requests(fleet, pod_set).keys()):
        yield f"the catalog has no figure for {resource} on its machines, so that never limits."
