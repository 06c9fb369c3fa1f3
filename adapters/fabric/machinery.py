"""The rules of the simulated hardware, with no storage and no time.

Each command checks everything before it changes anything.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...domain.core.text import listed
from ...domain.hardware.grid import Chips
from ...domain.hardware.parts import Part, PartKind
from ...domain.hardware.pods import SWITCHES_PER_POD
from ...domain.hardware.reports import HeldCircuit, HeldVm
from ...domain.hardware.wiring import joined_faces, switches_of
from ...domain.model.slices.desired_state import DesiredState
from .protocol import FabricRefusal, PreflightRejection, StaleGeneration


@dataclass(slots=True)
class Unit:
    """A cube or a 2D pod. Its generations outlive the slices that set them, which fences off late commands."""

    port_generation: int = 0
    port_user: str = ""
    plus_ports: dict[int, tuple[str, int]] = field(default_factory=dict[int, tuple[str, int]])
    """This maps each switch to the cube at the far end, and to the generation that made the circuit."""
    minus_ports: dict[int, str] = field(default_factory=dict[int, str])
    chips_by_generation: dict[int, int] = field(default_factory=dict[int, int])
    vms: list[HeldVm] = field(default_factory=list[HeldVm])


class Machinery:
    def __init__(self, units: Iterable[tuple[str, Unit]] = (), faults: Iterable[Part] = ()) -> None:
        self.units = defaultdict[str, Unit](Unit, units)
        self.faults = {part.id: part for part in faults}

    def set_circuits(self, desired: DesiredState, *, half: bool = False) -> None:
        cubes = {cube: self.units[cube] for cube in desired.cubes}
        for cube, unit in cubes.items():
            if unit.port_generation > desired.generation:
                raise _stale(f"the ports of {cube}", unit.port_generation, desired)
        for cube, unit in cubes.items():
            far_ends = {far for far, _ in unit.plus_ports.values()} | set(unit.minus_ports.values())
            if far_ends and (unit.port_user != desired.slice or not far_ends <= cubes.keys()):
                raise FabricRefusal(f"the ports of {cube} are in use by {unit.port_user}")
        switch_count = SWITCHES_PER_POD // 2 if half else SWITCHES_PER_POD
        before = {cube: unit.plus_ports for cube, unit in cubes.items()}
        for unit in cubes.values():
            unit.port_generation, unit.port_user = desired.generation, desired.slice
            unit.plus_ports = {switch: end for switch, end in unit.plus_ports.items() if switch >= switch_count}
            unit.minus_ports = {switch: end for switch, end in unit.minus_ports.items() if switch >= switch_count}
        for switches, plus, minus in _bundles(desired):
            held, ports, new = before[plus], cubes[plus].plus_ports, (minus, desired.generation)
            reached = range(switches.start, min(switches.stop, switch_count))
            for switch in reached:
                ports[switch] = held[switch] if switch in held and held[switch][0] == minus else new
            cubes[minus].minus_ports.update(dict.fromkeys(reached, plus))

    def preflight(self, desired: DesiredState) -> None:
        chips = desired.placement.chips if desired.placement else {}
        if broken := [part for part in self.faults.values() if part.is_used_by(chips)]:
            names = listed([f"{part.kind} {part.id}" for part in broken])
            raise PreflightRejection(f"no answer from {names}", sorted({part.unit for part in broken}))
        wanted = defaultdict[str, dict[int, str]](dict)
        for switches, plus, minus in _bundles(desired):
            wanted[plus].update(dict.fromkeys(switches, minus))
        walked = {unit: {switch: far for switch, (far, _) in self.units[unit].plus_ports.items()} for unit in chips}
        if miswired := [unit for unit in chips if walked[unit] != wanted[unit]]:
            raise PreflightRejection(f"the circuits of {listed(miswired)} lead to the wrong neighbours", miswired)

    def start_vms(self, desired: DesiredState, *, half: bool = False) -> None:
        chips = desired.placement.chips if desired.placement else {}
        self._check_chips(chips, desired)
        for part in self.faults.values():
            if part.kind is not PartKind.LINK and part.is_used_by(chips):
                raise FabricRefusal(f"no VM can start on failed {part.kind} {part.id}")
        self._clear_chips(chips, desired)
        existing = {(unit, vm.chips) for unit in chips for vm in self.units[unit].vms}
        wanted = list(desired.vms().items())
        for name, (host, unit, mask) in wanted[: len(wanted) // 2] if half else wanted:
            if (unit, mask) not in existing:
                vm = HeldVm(
                    name,
                    host,
                    unit,
                    mask,
                    desired.slice,
                    desired.generation,
                    desired.spot,
                    True,
                    desired.restarts_in_place,
                )
                self.units[unit].vms.append(vm)

    def stop_vms(self, desired: DesiredState, *, half: bool = False) -> None:
        self._check_chips(desired.vacated, desired)
        vacated = list(desired.vacated.items())
        self._clear_chips(dict(vacated[: len(vacated) // 2] if half else vacated), desired)

    def break_part(self, part: Part) -> None:
        self.faults[part.id] = part
        if part.kind in (PartKind.HOST, PartKind.CUBE):
            unit = self.units[part.unit]
            unit.vms = [vm._replace(running=False) if vm.chips & part.chips else vm for vm in unit.vms]

    def mend_part(self, part: Part) -> None:
        self.faults.pop(part.id, None)
        dead = [fault for fault in self.faults.values() if fault.kind in (PartKind.HOST, PartKind.CUBE)]

        def comes_back(vm: HeldVm) -> bool:
            return vm.restarts_in_place and not any(fault.is_used_by({vm.unit: vm.chips}) for fault in dead)

        if part.chips:
            unit = self.units[part.unit]
            unit.vms = [vm._replace(running=True) if comes_back(vm) else vm for vm in unit.vms]

    def end_vm(self, slice_name: str, generation: int, name: str, *, delete: bool) -> bool:
        """Stop or delete one VM, and return whether that changed anything."""
        for unit in self.units.values():
            for index, vm in enumerate(unit.vms):
                if (vm.slice, vm.generation, vm.name, vm.deleted) == (slice_name, generation, name, False):
                    unit.vms[index] = vm._replace(running=False, restarts_in_place=False, deleted=delete)
                    return unit.vms[index] != vm
        return False

    def preempt(self, slice_name: str) -> int | None:
        """End the slice's Spot VMs, and return their latest generation if it has any."""
        generations = [vm.generation for vm in self.vms() if vm.slice == slice_name and vm.spot]
        for unit in self.units.values():
            unit.vms = [
                vm._replace(running=False, restarts_in_place=False) if vm.slice == slice_name and vm.spot else vm
                for vm in unit.vms
            ]
        return max(generations, default=None)

    def circuits(self) -> Iterator[HeldCircuit]:
        for cube, unit in sorted(self.units.items()):
            for switch, (far, generation) in sorted(unit.plus_ports.items()):
                yield HeldCircuit(switch, cube, far, unit.port_user, generation)

    def vms(self) -> Iterator[HeldVm]:
        for _, unit in sorted(self.units.items()):
            yield from (vm for vm in unit.vms if not vm.deleted)

    def _check_chips(self, chips: Chips, desired: DesiredState) -> None:
        for name, mask in chips.items():
            for generation, stamped in self.units[name].chips_by_generation.items():
                if stamped & mask and generation > desired.generation:
                    raise _stale(f"chips of {name}", generation, desired)
        for name, mask in chips.items():
            for vm in self.units[name].vms:
                if vm.chips & mask and vm.slice != desired.slice:
                    raise FabricRefusal(f"chips of {vm.host} are in use by {vm.slice}")

    def _clear_chips(self, chips: Chips, desired: DesiredState) -> None:
        """Stamp the chips with the desired state's generation, and remove older VMs from them."""
        for name, mask in chips.items():
            unit = self.units[name]
            stamps = {generation: rest for generation, old in unit.chips_by_generation.items() if (rest := old & ~mask)}
            stamps[desired.generation] = stamps.get(desired.generation, 0) | mask
            unit.chips_by_generation = stamps
            unit.vms = [vm for vm in unit.vms if not vm.chips & mask or vm.generation == desired.generation]


def _bundles(desired: DesiredState) -> list[tuple[range, str, str]]:
    """Return the desired circuits, bundled by the two faces that they join. Singly, a pod has up to 6,912."""
    faces = joined_faces(desired.placement) if desired.placement else []
    return [(switches_of(axis), plus, minus) for axis, plus, minus in faces]


def _stale(what: str, seen: int, desired: DesiredState) -> StaleGeneration:
    return StaleGeneration(f"{what} are at generation {seen}, so generation {desired.generation} is too late")
