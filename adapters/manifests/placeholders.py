"""Finding unfilled placeholders in node labels. Most are harmless, but some would leave pods pending for ever."""

from collections.abc import Iterator, Mapping

from ...domain.model.fleet import Fleet
from ...domain.model.kubernetes.spec import WorkloadSpec
from ...domain.scheduling.nodes import node_source
from .fields import Field

_PARTITION_STATES = ("HEALTHY", "DEGRADED", "UNHEALTHY", "UNSET", "INCOMPLETE")


def unfilled_labels(
    fleet: Fleet, spec: WorkloadSpec, fields: Mapping[str, Field], flavor_labels: Mapping[str, Field]
) -> Iterator[Field]:
    queue, source = fleet.cluster.queues.cluster_queue_of(spec), node_source(fleet)
    flavors = [name for name in (queue.flavor_names if queue else ()) if name in flavor_labels]
    for pod_set in spec.pod_sets:
        if source.finds_ordinary_node(pod_set):
            continue
        for wanted in (fields[f"{pod_set.name}:selector"], *(flavor_labels[name] for name in flavors)):
            for key, value in wanted.entries().items():
                if not value.is_unfilled or value.text() in _PARTITION_STATES:
                    continue
                if source.lacks_label(pod_set, key, value.text()):
                    yield value
