"""Recording the fabric's health reports, and what each does to slices."""

from collections.abc import Iterable

from ...core.text import listed
from ...hardware.parts import Part, PartKind, find_part
from ...hardware.reports import FaultReport, HealthReport, PreemptionReport, VmReport
from ...model.inventory.events import HardwareFailed, HardwareRecovered, PreemptionReported, VmEndReported
from ...model.inventory.state import Hardware, MaintenanceState
from ...model.slices import events
from ...model.slices.spec import Operation, RepairPolicy
from ...model.slices.state import Phase, Slice, SliceState
from ...model.transaction import Draft
from . import transitions


def record_health(draft: Draft, reports: Iterable[HealthReport]) -> None:
    """Take reports one by one: a fault that has cleared again has still killed its VMs."""
    for report in reports:
        if report.cursor <= draft.fleet.hardware.health_cursor:
            continue
        if isinstance(report, FaultReport):
            _record_fault(draft, report)
        elif isinstance(report, PreemptionReport):
            _record_preemption(draft, report)
        else:
            _record_vm_end(draft, report)


def follow_pinned_slices(draft: Draft) -> None:
    """Maintenance happens under a pinned slice, and fails it. Its VMs come back when their hardware does."""
    if not draft.fleet.index.pinned:
        return
    hardware = draft.fleet.hardware
    windows = {
        name: window for name, window in hardware.maintenance.items() if window.state is not MaintenanceState.SCHEDULED
    }
    for name in [name for name in draft.fleet.index.pinned if not draft.slice(name).change]:
        for part, window in windows.items():
            slice_ = draft.slice(name)
            if window.part.is_used_by(slice_.held) and part not in slice_.damage:
                _damage(draft, slice_, window.part, window.position, by_maintenance=True)
        for part in draft.slice(name).damage:
            if part not in hardware.faults and part not in windows:
                draft.emit(events.SliceMended(name, part))


def degradation(hardware: Hardware, slice_: Slice) -> str:
    """Why the slice runs degraded, or nothing if it does not."""
    if slice_.placement is None or not slice_.placement.shape.is_super_slice:
        return ""
    switches = hardware.failed_switches(slice_.placement.pod)
    return f"traffic is routed around failed switch {listed(switches)}" if switches else ""


def _record_fault(draft: Draft, report: FaultReport) -> None:
    part = find_part(draft.fleet.hardware.sites, report.part)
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


def _damage(draft: Draft, slice_: Slice, part: Part, cause: int, *, by_maintenance: bool = False) -> None:
    if slice_.phase is Phase.CLEARING or slice_.placement is None or not part.is_used_by(slice_.placement.chips):
        return
    name = slice_.name
    damaged = events.SliceDamaged(name, part.id, part.kind, by_maintenance)
    draft.emit(damaged, cause=cause)
    if not slice_.is_active:
        transitions.give_up_if_exhausted(draft, name)
    elif slice_.spec.repair is RepairPolicy.NONE:
        why_not = "All Capacity leaves recovery to you" if slice_.spec.is_pinned else "its repair policy is none"
        why_not = "its VMs do not restart automatically" if slice_.spec.group and not slice_.spec.is_pinned else why_not
        transitions.fail(draft, name, f"{damaged.summary()}, and {why_not}")
    else:
        draft.emit(events.RepairStarted(name, damaged.summary()))
        transitions.reform_if_wanted(draft, name)


def _record_preemption(draft: Draft, report: PreemptionReport) -> None:
    cause = draft.emit(PreemptionReported(report.slice, report.cursor))
    slice_ = draft.fleet.slices.get(report.slice)
    if slice_ is None or not 0 < slice_.first_generation <= report.generation:
        return
    if not slice_.preempted and slice_.operation is not Operation.DELETE:
        transitions.fail(draft, slice_.name, "its Spot VMs were preempted", preempted=True, cause=cause)


def _record_vm_end(draft: Draft, report: VmReport) -> None:
    cause = draft.emit(VmEndReported(report.vm, report.deleted, report.cursor))
    slice_ = draft.fleet.slices.get(report.slice)
    if slice_ is None or slice_.generation != report.generation:
        return  # A later generation restarts or removes that VM anyway.
    ended = events.VmEnded(slice_.name, report.vm, report.deleted)
    draft.emit(ended, cause=cause)
    if slice_.state is not SliceState.FAILED:
        transitions.fail(draft, slice_.name, ended.summary())
