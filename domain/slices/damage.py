"""Recording the fabric's health reports, and what each does to slices."""

from collections.abc import Iterable

from ..fleet import Draft
from ..hardware.events import HardwareFailed, HardwareRecovered, PreemptionReported
from ..hardware.parts import Part, PartKind, find_part
from ..hardware.reports import FaultReport, HealthReport, PreemptionReport
from ..hardware.state import Hardware
from ..text import listed
from . import events, moves
from .spec import Operation, RepairPolicy
from .state import Phase, Slice


def record_health(draft: Draft, reports: Iterable[HealthReport]) -> None:
    """Take reports one by one: a fault that has cleared again has still killed its VMs."""
    for report in reports:
        if report.cursor <= draft.fleet.hardware.health_cursor:
            continue
        if isinstance(report, FaultReport):
            _record_fault(draft, report)
        else:
            _record_preemption(draft, report)


def degradation(hardware: Hardware, slice_: Slice) -> str:
    """Why the slice runs degraded, or nothing if it does not."""
    if slice_.placement is None or not slice_.placement.shape.is_super_slice:
        return ""
    switches = hardware.failed_switches(slice_.placement.pod)
    return f"traffic is routed around failed switch {listed(switches)}" if switches else ""


def _record_fault(draft: Draft, report: FaultReport) -> None:
    part = find_part(draft.fleet.hardware.pods, report.part)
    happened = HardwareFailed if report.broken else HardwareRecovered
    cause = draft.emit(happened(part.id, part.kind, report.cursor))
    if part.kind is PartKind.SWITCH:
        _follow_switches(draft, cause)
    elif report.broken:
        for name in draft.fleet.hardware.ledger.holders_of(part.unit, part.chips):
            _damage(draft, draft.slice(name), part, cause)


def _follow_switches(draft: Draft, cause: int) -> None:
    for slice_ in list(draft.fleet.slices.values()):
        reason = degradation(draft.fleet.hardware, slice_)
        if slice_.is_active and reason != slice_.reason:
            changed = events.SliceDegraded(slice_.name, reason) if reason else events.SliceRestored(slice_.name)
            draft.emit(changed, cause=cause)


def _damage(draft: Draft, slice_: Slice, part: Part, cause: int) -> None:
    if slice_.phase is Phase.CLEARING or slice_.placement is None or not part.is_used_by(slice_.placement.chips):
        return
    name = slice_.name
    damaged = events.SliceDamaged(name, part.id, part.kind)
    draft.emit(damaged, cause=cause)
    if not slice_.is_active:
        moves.give_up_if_exhausted(draft, name)
    elif slice_.spec.repair is RepairPolicy.NONE:
        moves.fail(draft, name, f"{damaged.summary()}, and its repair policy is none")
    else:
        draft.emit(events.RepairStarted(name, damaged.summary()))
        moves.reform_if_wanted(draft, name)


def _record_preemption(draft: Draft, report: PreemptionReport) -> None:
    cause = draft.emit(PreemptionReported(report.slice, report.cursor))
    slice_ = draft.fleet.slices.get(report.slice)
    if slice_ is None or not 0 < slice_.first_generation <= report.generation:
        return
    if not slice_.preempted and slice_.operation is not Operation.DELETE:
        moves.fail(draft, slice_.name, "its Spot VMs were preempted", preempted=True, cause=cause)
