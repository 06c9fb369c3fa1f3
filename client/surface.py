"""The names that `slicewright.client` exports."""

from ..adapters.fabric.faults import Fault
from ..domain.capacity import Capacity
from ..domain.errors import (
    Conflict,
    DoesNotFit,
    InvalidRequest,
    NotFound,
    OperationFailed,
    SlicewrightError,
    StackUnreachable,
    StorageError,
    WaitTimedOut,
)
from ..domain.estimates.collectives import estimate_collective
from ..domain.estimates.compute import estimate_load, estimate_matmul, estimate_pod
from ..domain.estimates.transfers import estimate_transfer
from ..domain.estimates.working import Estimate
from ..domain.profiles.batches import BatchView as ProfileBatch
from ..domain.profiles.comparison import Comparison
from ..domain.profiles.findings import Finding
from ..domain.profiles.report import SessionReport as ProfileSession
from ..domain.simulation.availability import Availability
from ..domain.simulation.results import Simulation
from ..domain.slices.recovery import Recovery
from ..domain.slices.state import SliceState
from ..domain.slices.views import SliceView as Slice
from ..domain.slices.views import VmStatus
from ..domain.slices.views import VmView as Vm
from ..domain.views import EventView as Event
from ..domain.views import FleetView as FleetState
from ..domain.views import MaintenanceView as Maintenance
from ..domain.workloads.views import WorkloadView as Workload
from .analysis import Analysis, analyze_profiles, compare_profiles
from .client import Client
from .fabric import FabricState
from .groups import MULTI_HOST
from .history import Explanation
from .planning import Plan, plan
from .simulation import simulate, simulate_availability
from .verification import Verification

__all__ = [
    "MULTI_HOST",
    "Analysis",
    "Availability",
    "Capacity",
    "Client",
    "Comparison",
    "Conflict",
    "DoesNotFit",
    "Estimate",
    "Event",
    "Explanation",
    "FabricState",
    "Fault",
    "Finding",
    "FleetState",
    "InvalidRequest",
    "Maintenance",
    "NotFound",
    "OperationFailed",
    "Plan",
    "ProfileBatch",
    "ProfileSession",
    "Recovery",
    "Simulation",
    "Slice",
    "SliceState",
    "SlicewrightError",
    "StackUnreachable",
    "StorageError",
    "Verification",
    "Vm",
    "VmStatus",
    "WaitTimedOut",
    "Workload",
    "analyze_profiles",
    "compare_profiles",
    "estimate_collective",
    "estimate_load",
    "estimate_matmul",
    "estimate_pod",
    "estimate_transfer",
    "plan",
    "simulate",
    "simulate_availability",
]
