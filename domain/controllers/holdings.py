"""What the fabric holds under each slice's name."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..hardware.grid import union
from ..hardware.pods import pod_of
from ..hardware.reports import HeldCircuit, HeldVm
from ..hardware.shapes import usual_shapes
from ..model.slices.spec import Leak, RepairPolicy, SliceSpec
from ..model.transaction import Transaction


@dataclass(slots=True)
class Holding:
    vms: list[HeldVm] = field(default_factory=list[HeldVm])
    circuits: list[HeldCircuit] = field(default_factory=list[HeldCircuit])

    def as_leak(self, name: str) -> Leak:
        wired = {cube for circuit in self.circuits for cube in (circuit.plus, circuit.minus)}
        return Leak(name, union({}, *({vm.unit: vm.chips} for vm in self.vms)), tuple(sorted(wired)))

    def chips(self) -> dict[str, int]:
        return dict(sorted(self.as_leak("").chips.items()))


def holdings_by_slice(vms: Iterable[HeldVm], circuits: Iterable[HeldCircuit]) -> defaultdict[str, Holding]:
    holdings = defaultdict[str, Holding](Holding)
    for vm in vms:
        holdings[vm.slice].vms.append(vm)
    for circuit in circuits:
        holdings[circuit.slice].circuits.append(circuit)
    return holdings


def likely_spec(transaction: Transaction, chips: dict[str, int]) -> SliceSpec:
    """Guess a spec with the usual shape for this many chips.

    A quarantined slice is never formed, so a guess will do.
    """
    model = transaction.fleet.hardware.pods[pod_of(next(iter(chips)))].model
    count = sum(map(int.bit_count, chips.values()))
    return SliceSpec(min(usual_shapes(model), key=lambda shape: abs(shape.chips - count)), repair=RepairPolicy.NONE)
