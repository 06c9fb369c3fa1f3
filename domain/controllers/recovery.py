"""Bringing a log that was restored from an old backup into step with the fabric, without stopping anyone's VMs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..core.errors import StorageError
from ..hardware.grid import CUBE, union
from ..hardware.pods import pod_of
from ..hardware.reports import FabricInventory, FabricWatermark, HeldCircuit, HeldVm
from ..hardware.shapes import usual_shapes
from ..hardware.wiring import Circuit
from ..model.fleet import Fleet
from ..model.inventory.events import LogRecovered
from ..model.slices.desired_state import desired_state_of, existing_vms
from ..model.slices.events import SliceLost, SliceQuarantined
from ..model.slices.names import number_in
from ..model.slices.spec import RepairPolicy, SliceSpec
from ..model.slices.state import Phase, Slice
from ..model.transaction import Transaction


@dataclass(frozen=True, slots=True)
class Quarantine:
    name: str
    units: list[str]
    vms: int
    circuits: int
    owner: str | None
    """This names the group or workload that owns the slice.

    It treats the slice like any that has FAILED, and so may stop its VMs.
    """


@dataclass(frozen=True, slots=True)
class Recovery:
    was_behind: bool
    quarantined: list[Quarantine]
    """The fabric holds these slices, and the log either did not know them or had them in another state."""
    lost: list[str]
    """The log has these slices, and the fabric no longer does."""


@dataclass(slots=True)
class _Holding:
    vms: list[HeldVm] = field(default_factory=list[HeldVm])
    circuits: list[HeldCircuit] = field(default_factory=list[HeldCircuit])

    def chips(self) -> dict[str, int]:
        wired = {cube: CUBE.whole for circuit in self.circuits for cube in (circuit.plus, circuit.minus)}
        return dict(sorted(union(wired, *({vm.unit: vm.chips} for vm in self.vms)).items()))


def recover(transaction: Transaction, inventory: FabricInventory) -> Recovery:
    fleet, highest = transaction.fleet, inventory.watermark.highest_generation
    if highest <= fleet.generation:
        return Recovery(False, [], [])
    holdings = defaultdict[str, _Holding](_Holding)
    for vm in inventory.vms:
        holdings[vm.slice].vms.append(vm)
    for circuit in inventory.circuits:
        holdings[circuit.slice].circuits.append(circuit)
    found = sorted(holdings)
    # The log must not generate a name again that is in use. A slice takes at most one number for each of its VMs.
    serial = max((number + len(holdings[name].vms) for name in found if (number := number_in(name))), default=0)
    outdated = [each.name for each in fleet.slices.values() if not _agrees(each, holdings[each.name])]
    cause = transaction.emit(LogRecovered(highest, serial))
    for name in outdated:  # These all give up their chips first, since another slice may have them now.
        transaction.emit(SliceLost(name), cause=cause)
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
                spec.owner and str(spec.owner),
            )
        )
    return Recovery(True, quarantined, sorted(set(outdated) - set(found)))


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
