"""Recording the fabric's health reports, and what each does to slices."""

from collections.abc import Iterable

from ...core.text import listed
from ...hardware.parts import Part, PartKind, find_part
from ...hardware.reports import FaultReport, HealthReport, PreemptionReport, VmReport
from ...model.inventory.events import HardwareFailed, HardwareRecovered, PreemptionReported, VmEndReported
from ...model.inventory.state import Hardware, MaintenanceState
from ...model.slices import events
from ...model.slices.spec import ChangeKind, RepairPolicy
from ...model.slices.state import Phase, Slice, SliceState
from ...model.transaction import Transaction
from . import transitions


def record_health(transaction: Transaction, reports: Iterable[HealthReport]) -> None:
    """Take reports one by one: a fault that has cleared again has still killed its VMs."""
    for report in reports:
        if report.cursor <= transaction.fleet.hardware.health_cursor:
            continue
        if isinstance(report, FaultReport):
            _record_fault(transaction, report)
        elif isinstance(report, PreemptionReport):
            _record_preemption(transaction, report)
        else:
            _record_vm_end(transaction, report)


def reconcile_pinned_slices(transaction: Transaction) -> None:
    """Maintenance happens under a pinned slice, and fails it. Its VMs come back when their hardware does."""
    if not transaction.fleet.index.pinned:
        return
    hardware = transaction.fleet.hardware
    windows = {
        name: window for name, window in hardware.maintenance.items() if window.state is not MaintenanceState.SCHEDULED
    }
    for name in [name for name in transaction.fleet.index.pinned if not transaction.slice(name).change]:
        for part, window in windows.items():
            slice_ = transaction.slice(name)
            if window.part.is_used_by(slice_.held) and part not in slice_.damage:
                _damage(transaction, slice_, window.part, window.position, by_maintenance=True)
        for part in transaction.slice(name).damage:
            if part not in hardware.faults and part not in windows:
                transaction.emit(events.SliceMended(name, part))


def degradation(hardware: Hardware, slice_: Slice) -> str:
    """Why the slice runs degraded, or nothing if it does not."""
    if slice_.placement is None or not slice_.placement.shape.is_super_slice:
        return ""
    switches = hardware.failed_switches(slice_.placement.pod)
    return f"traffic is routed around failed switch {listed(switches)}" if switches else ""


def _record_fault(transaction: Transaction, report: FaultReport) -> None:
    part = find_part(transaction.fleet.hardware.sites, report.part)
    happened = HardwareFailed if report.broken else HardwareRecovered
    cause = transaction.emit(happened(part.id, part.kind, report.cursor))
    if part.kind is PartKind.SWITCH:
        _reconcile_degradation(transaction, cause)
    elif report.broken:
        for name in transaction.fleet.hardware.ledger.holders_of(part.unit, part.chips):
            _damage(transaction, transaction.slice(name), part, cause)


def _reconcile_degradation(transaction: Transaction, cause: int) -> None:
    for slice_ in list(transaction.fleet.slices.values()):
        reason = degradation(transaction.fleet.hardware, slice_)
        if slice_.is_active and reason != slice_.reason:
            changed = events.SliceDegraded(slice_.name, reason) if reason else events.SliceRestored(slice_.name)
            transaction.emit(changed, cause=cause)


def _damage(transaction: Transaction, slice_: Slice, part: Part, cause: int, *, by_maintenance: bool = False) -> None:
    if slice_.phase is Phase.CLEARING or slice_.placement is None or not part.is_used_by(slice_.placement.chips):
        return
    name = slice_.name
    damaged = events.SliceDamaged(name, part.id, part.kind, by_maintenance)
    transaction.emit(damaged, cause=cause)
    if not slice_.is_active:
        transitions.give_up_if_exhausted(transaction, name)
    elif slice_.spec.repair is RepairPolicy.NONE:
        why_not = "All Capacity leaves recovery to you" if slice_.spec.is_pinned else "its repair policy is none"
        why_not = "its VMs do not restart automatically" if slice_.spec.group and not slice_.spec.is_pinned else why_not
        transitions.fail(transaction, name, f"{damaged.summary()}, and {why_not}")
    else:
        transaction.emit(events.RepairStarted(name, damaged.summary()))
        transitions.reform_if_wanted(transaction, name)


def _record_preemption(transaction: Transaction, report: PreemptionReport) -> None:
    cause = transaction.emit(PreemptionReported(report.slice, report.cursor))
    slice_ = transaction.fleet.slices.get(report.slice)
    if slice_ is None or not 0 < slice_.first_generation <= report.generation:
        return
    if not slice_.preempted and slice_.change_kind is not ChangeKind.DELETE:
        transitions.fail(transaction, slice_.name, "its Spot VMs were preempted", preempted=True, cause=cause)


def _record_vm_end(transaction: Transaction, report: VmReport) -> None:
    cause = transaction.emit(VmEndReported(report.vm, report.deleted, report.cursor))
    slice_ = transaction.fleet.slices.get(report.slice)
    if slice_ is None or slice_.generation != report.generation:
        return  # A later generation restarts or removes that VM anyway.
    ended = events.VmEnded(slice_.name, report.vm, report.deleted)
    transaction.emit(ended, cause=cause)
    if slice_.state is not SliceState.FAILED:
        transitions.fail(transaction, slice_.name, ended.summary())
