"""What the fabric must hold for one generation of a slice.

The commands for one desired state never want opposite things of the same chip. Within a generation they can therefore
be repeated, or arrive late, in any order.
"""

from dataclasses import dataclass

from ...hardware.grid import CUBE, without
from ...hardware.placement import Placement, VmSite
from ...hardware.wiring import Circuit, torus_circuits
from .state import Phase, Slice


def vm_names(slice_: Slice) -> tuple[str, ...]:
    """Return the names of the VMs of the slice's latest placement, in rank order."""
    if slice_.spec.owner and slice_.spec.owner.vm_names:
        return slice_.spec.owner.vm_names
    return tuple(f"{slice_.name}-w{rank}" for rank in range(slice_.placement.shape.vm_count if slice_.placement else 0))


@dataclass(frozen=True, slots=True)
class DesiredState:
    slice: str
    generation: int
    spot: bool
    placement: Placement | None
    """A teardown has no placement."""
    vacated: dict[str, int]
    """These chips must end up with no VM."""
    cubes: tuple[str, ...]
    """The ports of these cubes must end up with exactly `circuits`.

    They are all the cubes that the slice holds whole, old or new.
    """

    vm_names: tuple[str, ...]
    restarts_in_place: bool
    """If this is true, a VM comes back by itself when its host does."""

    @property
    def units(self) -> tuple[str, ...]:
        return self.placement.units if self.placement else ()

    def circuits(self) -> list[Circuit]:
        return torus_circuits(self.placement) if self.placement else []

    def vms(self) -> dict[str, VmSite]:
        return dict(zip(self.vm_names, self.placement.vm_sites(), strict=True)) if self.placement else {}


def desired_state_of(slice_: Slice) -> DesiredState:
    placement = None if slice_.phase is Phase.CLEARING else slice_.placement
    has_cubes = slice_.spec.shape.model.has_cubes
    whole_cubes = tuple(unit for unit, mask in slice_.held.items() if has_cubes and mask == CUBE.whole)
    return DesiredState(
        slice=slice_.leak.slice if slice_.leak else slice_.name,
        generation=slice_.generation,
        spot=slice_.spec.spot,
        vm_names=vm_names(slice_),
        restarts_in_place=slice_.spec.is_pinned,
        placement=placement,
        vacated=slice_.leak.vm_chips if slice_.leak else without(slice_.held, placement.chips if placement else {}),
        cubes=slice_.leak.wired_cubes if slice_.leak else whole_cubes,
    )


def existing_vms(slice_: Slice) -> dict[str, VmSite]:
    """Return the VMs of the slice's desired state, except any that have been deleted since it was placed."""
    return {name: site for name, site in desired_state_of(slice_).vms().items() if not slice_.ended_vms.get(name)}
