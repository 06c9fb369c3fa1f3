"""Recording what came of the fabric's work on one generation."""

from dataclasses import dataclass
from typing import Literal

from ...core.errors import OperationFailed
from ...model.slices import events
from ...model.slices.spec import Operation
from ...model.slices.state import Phase
from ...model.transaction import Draft
from . import transitions
from .damage import degradation


@dataclass(frozen=True, slots=True)
class WorkReport:
    generation: int
    result: Literal["done", "overtaken", "preflight-failed", "fabric-failed"]
    reason: str = ""
    units: tuple[str, ...] = ()
    """Those that the preflight blames."""


def record_work(draft: Draft, name: str, report: WorkReport) -> None:
    slice_ = draft.fleet.slices.get(name)
    if slice_ is None or slice_.generation != report.generation or not slice_.has_fabric_work:
        return  # A fault or a request has overtaken this work, or it was reported before.
    match report.result, slice_.phase:
        case "overtaken", _:
            pass
        case "done", Phase.CLEARING:
            transitions.release(draft, name)
        case "done", _:
            draft.emit(events.SliceActivated(name, report.generation, degradation(draft.fleet.hardware, slice_)))
        case "preflight-failed", Phase.FORMING:
            draft.emit(events.PreflightFailed(name, report.generation, report.reason, report.units))
            transitions.give_up_if_exhausted(draft, name)
        case _, Phase.FORMING if slice_.spec.is_fixed:
            transitions.fail(draft, name, f"the fabric kept failing: {report.reason}")
        case _, Phase.FORMING if slice_.operation in (Operation.CREATE, Operation.RECONFIGURE):
            transitions.abandon(draft, name, OperationFailed(f"The fabric kept failing: {report.reason}."))
        case _:
            # A repair or a teardown has nowhere else to go: it says what holds it up, and tries again.
            failed = events.FabricCommandFailed(name, report.generation, report.reason)
            if failed.summary() != slice_.reason:
                draft.emit(failed)
