"""What manifests ask for, once each kind has been mapped to pod sets."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from ...hardware.grid import spelled
from ...hardware.labels import ACCELERATOR_RESOURCES, partition_id_label
from ...hardware.shapes import Shape
from ..slices.spec import RepairPolicy
from .nodes import NodeFilter, Resources
from .queues import ClusterQueue, Flavor, LocalQueue, PriorityClass, Topology
from .topology import TopologyRequest


@dataclass(frozen=True, slots=True)
class TpuRequest:
    shape: Shape
    source: Literal["dynamic", "static", "named", "existing"]
    """This says how the pods get their slices.

    `dynamic` pods ask for them by annotation, and `static` pods by selectors alone. `named` pods run on the Slice that
    a selector names, and `existing` pods on any Slices that exist.
    """
    gang: str
    """Pod sets of one gang fill the same slices, one after another."""
    slice: str | None = None


@dataclass(frozen=True, slots=True)
class PodSet:
    name: str
    count: int
    requests: Resources
    filter: NodeFilter = field(default_factory=NodeFilter)
    topology: TopologyRequest | None = None
    group: str | None = None
    """A leader and its workers have the same group."""
    tpu: TpuRequest | None = None
    beside: str | None = None
    """Pods with no chips that select TPU nodes share the first node of this gang."""

    @property
    def has_accelerators(self) -> bool:
        return any(self.requests.get(resource) for resource in ACCELERATOR_RESOURCES)


@dataclass(frozen=True, slots=True)
class WorkloadSpec:
    kind: str
    name: str
    namespace: str
    pod_sets: tuple[PodSet, ...]
    queue: str | None = None
    priority_class: str | None = None
    pod_priority_class: str | None = None
    max_restarts: int | None = None
    """None means that the workload may restart without limit."""
    repair: RepairPolicy = RepairPolicy.SWAP
    generates_name: bool = False

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"

    def gangs(self) -> dict[str, list[PodSet]]:
        gangs: dict[str, list[PodSet]] = {}
        for pod_set in self.pod_sets:
            if pod_set.tpu:
                gangs.setdefault(pod_set.tpu.gang, []).append(pod_set)
        return gangs


@dataclass(frozen=True, slots=True)
class SliceObjectSpec:
    name: str
    shape: Shape
    partition_ids: tuple[str, ...]
    retries: bool = False

    @property
    def partition_label(self) -> str:
        """The nodes of a partition have its id under this label."""
        return partition_id_label(spelled(self.shape.box))


@dataclass(frozen=True, slots=True)
class Queues:
    """Kueue's objects, keyed by name. The key of a LocalQueue is `namespace/name`."""

    topologies: dict[str, Topology] = field(default_factory=dict[str, Topology])
    flavors: dict[str, Flavor] = field(default_factory=dict[str, Flavor])
    cluster_queues: dict[str, ClusterQueue] = field(default_factory=dict[str, ClusterQueue])
    local_queues: dict[str, LocalQueue] = field(default_factory=dict[str, LocalQueue])
    priority_classes: dict[str, PriorityClass] = field(default_factory=dict[str, PriorityClass])
    """The key of a PriorityClass for pods is `pod/name`, which keeps it apart from a WorkloadPriorityClass."""

    @property
    def exist(self) -> bool:
        return bool(self.cluster_queues or self.local_queues)

    def merged(self, newer: "Queues") -> "Queues":
        return Queues(**{name: getattr(self, name) | getattr(newer, name) for name in self.__slots__})

    def without(self, gone: "Queues") -> "Queues":
        return Queues(
            **{
                name: {key: value for key, value in getattr(self, name).items() if key not in getattr(gone, name)}
                for name in self.__slots__
            }
        )

    def cluster_queue_of(self, spec: WorkloadSpec) -> ClusterQueue | None:
        local = self.local_queues.get(f"{spec.namespace}/{spec.queue}") if spec.queue else None
        return self.cluster_queues.get(local.cluster_queue) if local else None

    def priority_of(self, spec: WorkloadSpec) -> int:
        found = self.priority_classes.get(spec.priority_class or f"pod/{spec.pod_priority_class}")
        return found.value if found else 0


@dataclass(frozen=True, slots=True)
class Manifests:
    queues: Queues = field(default_factory=Queues)
    slices: tuple[SliceObjectSpec, ...] = ()
    workloads: tuple[WorkloadSpec, ...] = ()


@dataclass(frozen=True, slots=True)
class ClusterSettings:
    """The GKE cluster that the fleet stands for. The defaults meet all that dynamic slicing requires."""

    mode: str = "standard"
    release_channel: str = "rapid"
    version: str = "1.36.0-gke.3712000"
    node_image: str = "cos"
    reservation_mode: str = "all-capacity"
    pending_maintenance_ends: date | None = None
