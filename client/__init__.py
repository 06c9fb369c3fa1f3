"""The SDK. What this module exports is slicewright's whole public Python surface."""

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
from ..domain.slices.state import SliceState
from ..domain.slices.views import SliceView as Slice
from ..domain.slices.views import VmStatus
from ..domain.slices.views import VmView as Vm
from ..domain.views import EventView as Event
from ..domain.views import FleetView as FleetState
from ..domain.views import MaintenanceView as Maintenance
from ..domain.workloads.views import WorkloadView as Workload
from .client import Client
from .fabric import FabricState
from .groups import MULTI_HOST
from .history import Explanation
from .planning import Plan, plan
from .verification import Verification

__all__ = [
    "MULTI_HOST",
    "Capacity",
    "Client",
    "Conflict",
    "DoesNotFit",
    "Event",
    "Explanation",
    "FabricState",
    "Fault",
    "FleetState",
    "InvalidRequest",
    "Maintenance",
    "NotFound",
    "OperationFailed",
    "Plan",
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
    "plan",
]
