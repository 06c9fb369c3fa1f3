"""The rule for a swap, in which a slice gives up its broken or drained cubes and keeps the rest.

The spares come from the slice's own pod, and may be the cubes that the pod holds back. Each surviving cube keeps its
place in the grid, and so its VMs keep their ranks.
"""

from collections.abc import Sequence

from ..hardware.grid import Chips, points
from ..hardware.placement import Placement
from ..hardware.shapes import Shape
from ..model.slices.spec import ChangeKind
from ..model.slices.state import Slice


def may_take_spares(slice_: Slice) -> bool:
    """Spares are for slices that are forced to move: by a fault, or off drained hardware while they are active."""
    return slice_.change_kind in (ChangeKind.REPAIR, None)


def pods_for_swap(slice_: Slice) -> tuple[str, ...] | None:
    """Return the one pod that a swap must stay in, or None if the slice may go to any."""
    # With fixed wiring a repair takes a whole other block, which may as well be in another pod.
    is_swap = may_take_spares(slice_) and slice_.wanted_shape.is_super_slice and not slice_.spec.blocks
    return (slice_.placement.pod,) if is_swap and slice_.placement else None


def swap_cubes(shape: Shape, available: Sequence[str], previous: Placement | None, held: Chips) -> Placement:
    """Fill the gaps that unavailable cubes leave in `previous`, first with cubes that the slice holds already."""
    slots = list(points(shape.layout))
    # A cube that keeps its grid position keeps its ranks, and its circuits to neighbours that also stay.
    before = dict(zip(points(previous.shape.layout), previous.units, strict=True)) if previous else {}
    kept = {slot: before[slot] for slot in slots if before.get(slot) in available}
    spares = iter(sorted(set(available).difference(kept.values()), key=lambda cube: (cube not in held, cube)))
    return Placement(shape, tuple(kept.get(slot) or next(spares) for slot in slots), origin=(0, 0, 0))
