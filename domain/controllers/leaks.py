"""Clearing VMs and circuits that belong to no slice."""

from dataclasses import dataclass

from ..core.text import listed
from ..hardware.grid import CUBE, union, without
from ..hardware.reports import FabricInventory
from ..model.slices.events import LeakFound, PreflightFailed
from ..model.slices.names import generated_name
from ..model.slices.state import Phase
from ..model.transaction import Transaction
from .holdings import Holding, holdings_by_slice, likely_spec
from .slices import transitions


@dataclass(frozen=True, slots=True)
class Cleared:
    name: str
    units: list[str]
    vms: int
    circuits: int


def clear_leaks(transaction: Transaction, earlier: FabricInventory, later: FabricInventory) -> list[Cleared]:
    """Delete what lies outside the hardware of the slice whose name it has. No workflow would ever remove it."""
    claimed = {name: slice_.held for name, slice_ in transaction.fleet.slices.items()}
    for slice_ in transaction.fleet.slices.values():
        if slice_.leak:  # An earlier recovery is clearing this already.
            claimed[slice_.leak.slice] = union(claimed.get(slice_.leak.slice, {}), slice_.leak.chips)
    lasting = {*earlier.vms, *earlier.circuits}
    leaks = holdings_by_slice(
        (vm for vm in later.vms if vm in lasting and vm.chips & ~claimed.get(vm.slice, {}).get(vm.unit, 0)),
        (
            each
            for each in later.circuits
            if each in lasting and claimed.get(each.slice, {}).get(each.plus) != CUBE.whole
        ),
    )
    return [_clear(transaction, name, leaks[name]) for name in sorted(leaks)]


def _clear(transaction: Transaction, leaked_as: str, holding: Holding) -> Cleared:
    fleet, leak = transaction.fleet, holding.as_leak(leaked_as)
    name = generated_name("leak", fleet.free_slice_number(fleet.position + 1))
    # Other slices may have been given some of these chips since, and the fabric refuses their commands there.
    free = without(leak.chips, fleet.hardware.ledger.used)
    cause = transaction.emit(LeakFound(name, likely_spec(transaction, leak.chips), free, leak))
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
