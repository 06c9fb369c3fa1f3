"""What an answer takes for granted, where the fleet or the files do not say."""

from collections.abc import Iterator

from ..model.fleet import Fleet
from ..model.kubernetes.spec import WorkloadSpec
from ..scheduling.nodes import node_source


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
        selected = pod_set.filter.keys() | {key for flavor in flavors for key in flavor.node_labels}
        yield from (f"{spec.name}: {text}" for text in node_source(fleet).assumptions(pod_set, selected))
