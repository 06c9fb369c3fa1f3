"""Finding unfilled placeholders in node labels. Most are harmless, but some would leave pods pending for ever."""

from collections.abc import Iterator, Mapping

from ...domain.controllers.kubernetes.placing import is_ordinary
from ...domain.model.fleet import Fleet
from ...domain.model.kubernetes.spec import WorkloadSpec
from ...domain.scheduling.cluster_nodes import known_labels
from .fields import Field

_PARTITION_STATES = ("HEALTHY", "DEGRADED", "UNHEALTHY", "UNSET", "INCOMPLETE")


def unfilled_labels(
    fleet: Fleet, spec: WorkloadSpec, fields: Mapping[str, Field], flavor_labels: Mapping[str, Field]
) -> Iterator[Field]:
    queue, nodes = fleet.cluster.queues.cluster_queue_of(spec), fleet.cluster.listed_nodes
    flavors = [name for name in (queue.flavor_names if queue else ()) if name in flavor_labels]
    for pod_set in spec.pod_sets:
        if is_ordinary(fleet, pod_set):
            continue
        for wanted in (fields[f"{pod_set.name}:selector"], *(flavor_labels[name] for name in flavors)):
            for key, value in wanted.entries().items():
                if not value.is_unfilled or value.text() in _PARTITION_STATES:
                    continue
                if nodes is None and key in known_labels(fleet, pod_set):
                    yield value
                if nodes is not None and all(node.labels.get(key) != value.text() for node in nodes):
                    yield value
