"""What the fabric must hold for one generation of a slice.

The parts of a target never name the same chip for opposite ends, so within a generation they can be
repeated, or arrive late, in any order.
"""

from dataclasses import dataclass

from ..hardware.grid import CUBE, without
from ..hardware.placement import Placement, VmSite
from ..hardware.wiring import Circuit, torus_circuits
from .state import Phase, Slice


def vm_name(slice_name: str, rank: int) -> str:
    return f"{slice_name}-w{rank}"


@dataclass(frozen=True, slots=True)
class Target:
    slice: str
    generation: int
    spot: bool
    placement: Placement | None
    """None for a teardown."""
    vacated: dict[str, int]
    """Chips that must end with no VM."""
    cubes: tuple[str, ...]
    """Cubes whose ports must end with exactly `circuits`: all that the slice holds whole, old or new."""

    @property
    def units(self) -> tuple[str, ...]:
        return self.placement.units if self.placement else ()

    def circuits(self) -> list[Circuit]:
        return torus_circuits(self.placement) if self.placement else []

    def vms(self) -> dict[str, VmSite]:
        sites = self.placement.vm_sites() if self.placement else []
        return {vm_name(self.slice, rank): site for rank, site in enumerate(sites)}


def target_of(slice_: Slice) -> Target:
    placement = None if slice_.phase is Phase.CLEARING else slice_.placement
    has_cubes = slice_.spec.shape.model.has_cubes
    return Target(
        slice=slice_.name,
        generation=slice_.generation,
        spot=slice_.spec.spot,
        placement=placement,
        vacated=without(slice_.held, placement.chips if placement else {}),
        cubes=tuple(unit for unit, mask in slice_.held.items() if has_cubes and mask == CUBE.whole),
    )
