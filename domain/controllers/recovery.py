"""Bringing the log into step with the fabric, after an old backup was restored or after hardware has leaked."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..core.errors import StorageError
from ..hardware.reports import FabricInventory, FabricWatermark
from ..hardware.wiring import Circuit
from ..model.fleet import Fleet
from ..model.inventory.events import LogRecovered
from ..model.slices.desired_state import desired_state_of, existing_vms
from ..model.slices.events import SliceLost, SliceQuarantined
from ..model.slices.names import number_in, stem_of
from ..model.slices.state import Phase, Slice
from ..model.transaction import Transaction
from .holdings import Holding, holdings_by_slice, likely_spec
from .kubernetes.stopping import restart_dispossessed
from .leaks import Cleared, clear_leaks


@dataclass(frozen=True, slots=True)
class Quarantine:
    name: str
    units: list[str]
    vms: int
    circuits: int
    owner: str | None
    """The group or workload that owns the slice leaves it alone until a user deletes it."""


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


def recover(transaction: Transaction, earlier: FabricInventory, later: FabricInventory) -> Recovery:
    """The fabric is read before and after the fleet, so that work in flight looks like neither a loss nor a leak."""
    if earlier.watermark.highest_generation > transaction.fleet.generation:
        recovery = _catch_up(transaction, later)
    else:
        recovery = Recovery(False, [], [], clear_leaks(transaction, earlier, later))
    return replace(recovery, restarted=restart_dispossessed(transaction))


def _catch_up(transaction: Transaction, inventory: FabricInventory) -> Recovery:
    """The log is an old backup, so what it does not know may be at work. That is quarantined, and not stopped."""
    fleet, highest = transaction.fleet.copy(), inventory.watermark.highest_generation
    holdings = holdings_by_slice(inventory.vms, inventory.circuits)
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
        spec, known = likely_spec(transaction, chips), fleet.slices.get(name)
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


def _agrees(slice_: Slice, holding: Holding) -> bool:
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
