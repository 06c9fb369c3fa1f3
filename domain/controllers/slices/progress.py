"""Recording what came of the fabric's work on one generation."""

from dataclasses import dataclass
from typing import Literal

from ...core.errors import OperationFailed
from ...model.slices import events
from ...model.slices.spec import ChangeKind
from ...model.slices.state import Phase
from ...model.transaction import Transaction
from . import transitions
from .health import degradation


@dataclass(frozen=True, slots=True)
class WorkReport:
    generation: int
    result: Literal["done", "overtaken", "preflight-failed", "fabric-failed"]
    reason: str = ""
    units: tuple[str, ...] = ()
    """A failed preflight blames these units."""


def record_work(transaction: Transaction, name: str, report: WorkReport) -> None:
    slice_ = transaction.fleet.slices.get(name)
    if slice_ is None or slice_.generation != report.generation or not slice_.has_fabric_work:
        return  # A fault or a request has overtaken this work, or it was reported before.
    match report.result, slice_.phase:
        case "overtaken", _:
            pass
        case "done", Phase.CLEARING:
            transitions.release(transaction, name)
        case _, _ if slice_.leak:
            # A later generation may have taken the parts over. If the leak is still there, `recover` finds it again.
            transitions.release(transaction, name)
        case "done", _:
            transaction.emit(
                events.SliceActivated(name, report.generation, degradation(transaction.fleet.hardware, slice_))
            )
        case "preflight-failed", Phase.FORMING:
            transaction.emit(events.PreflightFailed(name, report.generation, report.reason, report.units))
            transitions.give_up_if_exhausted(transaction, name)
        case _, Phase.FORMING if slice_.spec.owner_traits.lists_hardware:
            transitions.fail(transaction, name, f"the fabric kept failing: {report.reason}")
        case _, Phase.FORMING if slice_.change_kind in (ChangeKind.CREATE, ChangeKind.RECONFIGURE):
            transitions.abandon(transaction, name, OperationFailed(f"The fabric kept failing: {report.reason}."))
        case _:
            # A repair or a teardown has nowhere else to go: it says what holds it up, and tries again.
            failed = events.FabricCommandFailed(name, report.generation, report.reason)
            if failed.summary() != slice_.reason:
                transaction.emit(failed)
