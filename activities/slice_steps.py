"""What passes between a slice's workflow and its activities. Histories store these, so add fields with defaults."""

from dataclasses import dataclass, replace
from typing import Literal

from ..domain.controllers.slices.progress import WorkReport
from ..domain.controllers.slices.repair import describe_repair
from ..domain.core.errors import Failure, clipped
from ..domain.model.slices.desired_state import DesiredState, desired_state_of
from ..domain.model.slices.state import Phase, driver_of
from ..domain.views.slice_requests import RequestStatus
from ..domain.views.slices import SliceView, view_slice


@dataclass(frozen=True, slots=True)
class RequestRef:
    name: str
    request_id: str


@dataclass(frozen=True, slots=True)
class FabricStepInput:
    """The desired state itself stays in the log, so a payload does not grow with its slice."""

    name: str
    generation: int


@dataclass(frozen=True, slots=True)
class RecordWorkInput:
    name: str
    request_id: str
    report: WorkReport


@dataclass(frozen=True, slots=True)
class Step:
    """What the log says a workflow should do next."""

    action: Literal["form", "clear", "wait", "finish"]
    state: str = ""
    reason: str = ""
    generation: int = 0
    accelerator: str = ""
    shape: str = ""
    pod: str = ""
    place: str = ""
    vm_count: int = 0
    wired_cubes: int = 0
    vacated_chips: int = 0
    is_driver: bool = False
    result: SliceView | None = None
    failure: Failure | None = None
    repair: str = ""
    """During a repair, this says what failed, and which hardware leaves and comes."""
    witness: str | None = None
    """The step is news to the run with this id. See `runs.witness`."""


@dataclass(frozen=True, slots=True)
class Progress:
    """The answer to the `progress` query.

    It is defined here because the sandbox would rebuild it for every run if it were in the workflow's module.
    """

    slice: str = ""
    state: str = ""
    generation: int = 0
    step: str = "Reading the request"
    reason: str = ""


def next_step(status: RequestStatus, request_id: str) -> Step:
    slice_ = status.slice
    if slice_ is None:
        return Step("finish", failure=status.failure)
    driver = driver_of(slice_)
    is_driver = driver is not None and driver.request_id == request_id
    if status.ended:
        action = "finish"
    elif is_driver and slice_.has_fabric_work:
        action = "form" if slice_.phase is Phase.FORMING else "clear"
    else:
        action = "wait"
    shape, reason = slice_.wanted_shape, clipped(slice_.reason)
    return replace(
        step_towards(desired_state_of(slice_)),
        action=action,
        state=slice_.state.value,
        reason=reason,
        accelerator=shape.accelerator,
        shape=str(shape),
        pod=slice_.placement.pod if slice_.placement else "",
        place=str(slice_.placement or ""),
        repair=describe_repair(slice_),
        is_driver=is_driver,
        result=replace(view_slice(slice_), reason=reason) if status.ended and not status.failure else None,
        failure=status.failure,
    )


def step_towards(desired: DesiredState) -> Step:
    return Step(
        "form" if desired.placement else "clear",
        generation=desired.generation,
        vm_count=len(desired.vm_names),
        wired_cubes=len(desired.cubes),
        vacated_chips=sum(mask.bit_count() for mask in desired.vacated.values()),
    )
