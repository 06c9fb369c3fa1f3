"""Workloads, queues and Slice objects as the log has them, and their fold."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from ...core.events import Record
from ..inventory.events import HardwareFailed
from ..slices.events import SliceDamaged
from . import events
from .events import Admission, Fate
from .nodes import Node, Resources
from .spec import ClusterSettings, Queues, SliceObjectSpec, WorkloadSpec
from .topology import Policy

KEPT_EVICTIONS = 20


class WorkloadState(StrEnum):
    PENDING = "PENDING"
    STARTING = "STARTING"
    RUNNING = "RUNNING"
    STOPPING = "STOPPING"
    FINISHED = "FINISHED"
    FAILED = "FAILED"


@dataclass(frozen=True, slots=True)
class Eviction:
    cause: str
    reason: str
    position: int


@dataclass(frozen=True, slots=True)
class Workload:
    spec: WorkloadSpec
    submitted_position: int
    position: int
    state: WorkloadState = WorkloadState.PENDING
    cause: str = ""
    reason: str = ""
    has_preempted: bool = False
    admission: Admission | None = None
    admitted_position: int = 0
    restarts: int = 0
    fault: tuple[str, int] | None = None
    """A part that failed under it while it ran, with the position, until that has been dealt with."""
    fate: Fate = "requeued"
    evictions: tuple[Eviction, ...] = ()

    @property
    def slice_names(self) -> list[str]:
        return self.admission.slice_names if self.admission else []


@dataclass(frozen=True, slots=True)
class SliceObject:
    spec: SliceObjectSpec
    position: int
    reason: str = "SliceNotCreated"
    """Empty once it has a slice, whose state then tells."""
    message: str = ""


@dataclass(slots=True)
class Cluster:
    settings: ClusterSettings = field(default_factory=ClusterSettings)
    queues: Queues = field(default_factory=Queues)
    workloads: dict[str, Workload] = field(default_factory=dict[str, Workload])
    slice_objects: dict[str, SliceObject] = field(default_factory=dict[str, SliceObject])
    own_nodes: tuple[Node, ...] | None = None
    """Set only by `plan`, for files that describe their own cluster. So are the next two."""
    bound: dict[str, Resources] = field(default_factory=dict[str, Resources])
    """What the files' bound Pods use of the fleet's nodes."""
    policy: Policy = "tightest"

    def copy(self) -> "Cluster":
        return replace(self, workloads=self.workloads.copy(), slice_objects=self.slice_objects.copy())

    def apply(self, record: Record) -> None:
        match record.event:
            case events.ClusterConfigured(settings):
                self.settings = settings
            case events.QueuesChanged(stored, removed):
                self.queues = self.queues.without(removed).merged(stored)
            case events.SliceObjectStored(name, spec):
                self.slice_objects[name] = SliceObject(spec, record.position)
            case events.SliceObjectChecked(name, reason, message):
                self.slice_objects[name] = SliceObject(self.slice_objects[name].spec, record.position, reason, message)
            case events.SliceObjectRemoved(name):
                del self.slice_objects[name]
            case events.WorkloadSubmitted(key, spec):
                self.workloads[key] = Workload(spec, record.position, record.position)
            case events.WorkloadStopped(key) if self.workloads[key].fate == "deleted":
                del self.workloads[key]
            case events.WorkloadEvent(key):
                workload = self.workloads[key]
                self.workloads[key] = replace(workload, position=record.position, **_changes(workload, record))
            case events.ManifestsReceived():
                pass
            case other:
                raise TypeError(f"The workload fold has no rule for {type(other).__name__}")

    def note_fault(self, record: Record) -> None:
        """Kept here, since a fault may have cleared again before the next decision looks."""
        event = record.event
        assert isinstance(event, HardwareFailed | SliceDamaged)
        for key, workload in self.workloads.items():
            admission = workload.admission
            if admission and workload.state is WorkloadState.RUNNING and workload.fault is None:
                places = admission.slices if isinstance(event, SliceDamaged) else admission.nodes
                if any(event.subject in names for names in places.values()):
                    self.workloads[key] = replace(workload, fault=(event.part, record.position))


def _changes(workload: Workload, record: Record) -> dict[str, Any]:
    match record.event:
        case events.WorkloadBlocked(cause=cause, reason=reason, has_preempted=has_preempted):
            return {"cause": cause, "reason": reason, "has_preempted": has_preempted}
        case events.WorkloadAdmitted(admission=admission):
            admitted = {"admission": admission, "admitted_position": record.position, "has_preempted": False}
            return admitted | {"state": WorkloadState.STARTING, "cause": "", "reason": ""}
        case events.WorkloadStarted():
            return {"state": WorkloadState.RUNNING, "cause": "", "reason": ""}
        case events.WorkloadInterrupted(reason=reason, spends_restart=spends):
            return {
                "state": WorkloadState.STARTING,
                "reason": reason,
                "restarts": workload.restarts + spends,
                "fault": None,
            }
        case events.NodesReplaced(nodes=nodes):
            assert workload.admission
            return {"admission": replace(workload.admission, nodes=nodes)}
        case events.WorkloadStopping(fate=fate, cause=cause, reason=reason):
            evicted = (Eviction(cause, reason, record.position),) if fate == "requeued" else ()
            stopping = {"state": WorkloadState.STOPPING, "fate": fate, "cause": "", "reason": reason, "fault": None}
            return stopping | {"evictions": (*workload.evictions, *evicted)[-KEPT_EVICTIONS:]}
        case events.WorkloadStopped():
            ends = {"finished": WorkloadState.FINISHED, "failed": WorkloadState.FAILED}
            return {"state": ends.get(workload.fate, WorkloadState.PENDING), "admission": None}
        case other:
            raise TypeError(f"The workload fold has no rule for {type(other).__name__}")
