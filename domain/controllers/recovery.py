"""Bringing the log into step with the fabric, after an old backup was restored or after hardware has leaked."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ..core.errors import StorageError
from ..core.text import listed
from ..hardware.grid import CUBE, union, without
from ..hardware.pods import pod_of
from ..hardware.reports import FabricInventory, FabricWatermark, HeldCircuit, HeldVm
from ..hardware.shapes import usual_shapes
from ..hardware.wiring import Circuit
from ..model.fleet import Fleet
from ..model.inventory.events import LogRecovered
from ..model.slices.desired_state import desired_state_of, existing_vms
from ..model.slices.events import LeakFound, PreflightFailed, SliceLost, SliceQuarantined
from ..model.slices.names import generated_name, number_in, stem_of
from ..model.slices.spec import Leak, RepairPolicy, SliceSpec
from ..model.slices.state import Phase, Slice
from ..model.transaction import Transaction
from .kubernetes.stopping import restart_dispossessed
from .slices import transitions


@dataclass(frozen=True, slots=True)
class Quarantine:
    name: str
    units: list[str]
    vms: int
    circuits: int
    owner: str | None
    """The group or workload that owns the slice leaves it alone until a user deletes it."""


@dataclass(frozen=True, slots=True)
class Cleared:
    name: str
    units: list[str]
    vms: int
    circuits: int


@dataclass(frozen=True, slots=True)
class Recovery:
    was_behind: bool
    quarantined: list[Quarantine]
    """The fabric holds these slices, and the log either did not know them or had them in another state."""
    lost: list[str]
    """The log has these slices, and the fabric no longer does."""
    cleared: list[Cleared] = field(default_factory=list[Cleared])
    """These VMs and circuits belonged to no slice. A worker now removes them."""
    restarted: list[str] = field(default_factory=list[str])
    """These workloads had lost their slices to a namesake, and are admitted again."""


@dataclass(slots=True)
class _Holding:
    vms: list[HeldVm] = field(default_factory=list[HeldVm])
    circuits: list[HeldCircuit] = field(default_factory=list[HeldCircuit])

    def as_leak(self, name: str) -> Leak:
        wired = {cube for circuit in self.circuits for cube in (circuit.plus, circuit.minus)}
        return Leak(name, union({}, *({vm.unit: vm.chips} for vm in self.vms)), tuple(sorted(wired)))

    def chips(self) -> dict[str, int]:
        return dict(sorted(self.as_leak("").chips.items()))


def recover(transaction: Transaction, earlier: FabricInventory, later: FabricInventory) -> Recovery:
    """The fabric is read before and after the fleet, so that work in flight looks like neither a loss nor a leak."""
    if earlier.watermark.highest_generation > transaction.fleet.generation:
        recovery = _catch_up(transaction, later)
    else:
        recovery = Recovery(False, [], [], _clear_leaks(transaction, earlier, later))
    return replace(recovery, restarted=restart_dispossessed(transaction))


def _by_slice(vms: Iterable[HeldVm], circuits: Iterable[HeldCircuit]) -> defaultdict[str, _Holding]:
    holdings = defaultdict[str, _Holding](_Holding)
    for vm in vms:
        holdings[vm.slice].vms.append(vm)
    for circuit in circuits:
        holdings[circuit.slice].circuits.append(circuit)
    return holdings


def _clear_leaks(transaction: Transaction, earlier: FabricInventory, later: FabricInventory) -> list[Cleared]:
    """Delete what lies outside the hardware of the slice whose name it has. No workflow would ever remove it."""
    claimed = {name: slice_.held for name, slice_ in transaction.fleet.slices.items()}
    for slice_ in transaction.fleet.slices.values():
        if slice_.leak:  # An earlier recovery is clearing this already.
            claimed[slice_.leak.slice] = union(claimed.get(slice_.leak.slice, {}), slice_.leak.chips)
    lasting = {*earlier.vms, *earlier.circuits}
    leaks = _by_slice(
        (vm for vm in later.vms if vm in lasting and vm.chips & ~claimed.get(vm.slice, {}).get(vm.unit, 0)),
        (
            each
            for each in later.circuits
            if each in lasting and claimed.get(each.slice, {}).get(each.plus) != CUBE.whole
        ),
    )
    return [_clear(transaction, name, leaks[name]) for name in sorted(leaks)]


def _clear(transaction: Transaction, leaked_as: str, holding: _Holding) -> Cleared:
    fleet, leak = transaction.fleet, holding.as_leak(leaked_as)
    name = generated_name("leak", fleet.free_slice_number(fleet.position + 1))
    # Other slices may have been given some of these chips since, and the fabric refuses their commands there.
    free = without(leak.chips, fleet.hardware.ledger.used)
    cause = transaction.emit(LeakFound(name, _likely_spec(transaction, leak.chips), free, leak))
    transitions.delete_once(transaction, name, cause)
    # That teardown's generation would fence them off for good, so each needs a newer one.
    for other in [each for each in transaction.fleet.slices.values() if each.has_fabric_work and not each.leak]:
        shared = tuple(unit for unit, mask in leak.chips.items() if other.held.get(unit, 0) & mask)
        if shared and other.phase is Phase.CLEARING:
            transitions.tear_down(transaction, other.name)
        elif shared:
            why = f"{leaked_as} had left VMs or circuits on {listed(shared)}"
            transaction.emit(PreflightFailed(other.name, other.generation, why, shared), cause=cause)
    return Cleared(leaked_as, sorted(leak.chips), len(holding.vms), len(holding.circuits))


def _catch_up(transaction: Transaction, inventory: FabricInventory) -> Recovery:
    """The log is an old backup, so what it does not know may be at work. That is quarantined, and not stopped."""
    fleet, highest = transaction.fleet.copy(), inventory.watermark.highest_generation
    holdings = _by_slice(inventory.vms, inventory.circuits)
    found = sorted(holdings)
    # The log must not generate a name again that is in use. A slice takes at most one number for each of its VMs.
    serial = max((number + len(holdings[name].vms) for name in found if (number := number_in(name))), default=0)
    outdated = [each.name for each in fleet.slices.values() if not _agrees(each, holdings[each.name])]
    cause = transaction.emit(LogRecovered(highest, serial))
    for name in outdated:  # These all give up their chips first, since another slice may have them now.
        transaction.emit(SliceLost(name), cause=cause)
    lost = sorted(set(outdated) - set(found))
    suspected = _hold_predecessors(transaction, [fleet.slices[name] for name in lost], found, cause)
    quarantined: list[Quarantine] = []
    for name in (name for name in found if name in outdated or name not in fleet.slices):
        holding, chips = holdings[name], holdings[name].chips()
        spec, known = _likely_spec(transaction, chips), fleet.slices.get(name)
        # The name may since have gone to a slice of another kind, whose teardown needs other commands.
        if known and known.spec.shape.accelerator == spec.shape.accelerator:
            spec = known.spec
        elif known:
            spec = replace(known.spec, shape=spec.shape)
        transaction.emit(SliceQuarantined(name, spec, chips), cause=cause)
        quarantined.append(
            Quarantine(
                name,
                list(chips),
                len(holding.vms),
                len(holding.circuits),
                str(spec.owner) if spec.owner else suspected.get(stem_of(name)),
            )
        )
    return Recovery(True, quarantined, lost)


def _hold_predecessors(
    transaction: Transaction, lost: list[Slice], found: list[str], cause: int
) -> dict[str | None, str]:
    """Keep owners from replacing lost slices that they may have replaced already. Return those owners, by stem.

    The fabric does not know who owns a slice. But one that the log lacks may be the successor of a lost slice whose
    name has the same stem, so the lost one is quarantined too, with no hardware, until the unknown ones are deleted.
    """
    stems = {stem_of(name) for name in found if name not in transaction.fleet.slices} - {None}
    owners: dict[str | None, str] = {}
    for slice_ in lost:
        if slice_.spec.owner and (stem := stem_of(slice_.name)) in stems:
            transaction.emit(SliceQuarantined(slice_.name, slice_.spec, {}), cause=cause)
            owners[stem] = str(slice_.spec.owner)
    return owners


def _agrees(slice_: Slice, holding: _Holding) -> bool:
    if not slice_.held:
        return not slice_.has_fabric_work and not holding.chips()
    if slice_.quarantined:
        return holding.chips() == slice_.held
    if slice_.phase is not Phase.RESTING:
        return False  # Its change may have been finished, or overtaken, and its commands would be refused as late.
    vms = {(name, site.unit, site.chips, slice_.generation) for name, site in existing_vms(slice_).items()}
    held_vms = {(vm.name, vm.unit, vm.chips, vm.generation) for vm in holding.vms}
    held_circuits = {Circuit(each.switch, each.plus, each.minus) for each in holding.circuits}
    return held_vms == vms and held_circuits == set(desired_state_of(slice_).circuits())


def _likely_spec(transaction: Transaction, chips: dict[str, int]) -> SliceSpec:
    """Guess a spec with the usual shape for this many chips.

    A quarantined slice is never formed, so a guess will do.
    """
    model = transaction.fleet.hardware.pods[pod_of(next(iter(chips)))].model
    count = sum(map(int.bit_count, chips.values()))
    return SliceSpec(min(usual_shapes(model), key=lambda shape: abs(shape.chips - count)), repair=RepairPolicy.NONE)


def check_in_step(fleet: Fleet, earlier: FabricWatermark, watermark_now: Callable[[], FabricWatermark]) -> None:
    """Stop all changes if one store has lost what the other remembers.

    `earlier` was read before `fleet`, so that work in flight cannot look like a loss.
    """
    if earlier.highest_generation > fleet.generation:
        raise StorageError(
            f"The fabric is at generation {earlier.highest_generation}, ahead of the log at {fleet.generation}: "
            "the log may be an old backup that does not know what is running. Changes have stopped until "
            "`slicewright recover` has run."
        )

    def is_behind(watermark: FabricWatermark) -> bool:
        return (
            watermark.highest_generation < fleet.confirmed_generation
            or watermark.health_cursor < fleet.hardware.health_cursor
        )

    if is_behind(earlier) and is_behind(watermark_now()):
        raise StorageError(
            "The fabric lacks changes that the log has confirmed: its store may be an old backup. "
            "Changes have stopped. Restore the log and the fabric from the same backup."
        )
