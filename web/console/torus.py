"""A slice's cubes in their grid, with the joins that the switches make between them."""

from typing import NamedTuple

from ...domain.hardware.grid import points
from ...domain.hardware.placement import Placement
from ...domain.hardware.wiring import joined_faces


class Node(NamedTuple):
    cube: str
    first_rank: int
    last_rank: int
    next: tuple[str, ...]
    """These are the cubes that this one's plus faces are joined to, along x, y and z."""


class Layer(NamedTuple):
    """The cubes that share one x coordinate. Rows run along z, and columns along y."""

    x: int
    rows: list[list[Node]]


def layers_of(placement: Placement) -> list[Layer]:
    """Lay out a slice's cubes. The joins are those that the circuits use, so a twist shows where it really lands."""
    shape = placement.shape
    joined = {(axis, plus): minus for axis, plus, minus in joined_faces(placement)}
    vms = shape.vm_count // len(placement.units)
    nodes = {
        point: Node(cube, slot * vms, (slot + 1) * vms - 1, tuple(joined[axis, cube] for axis in range(3)))
        for slot, (point, cube) in enumerate(zip(points(shape.layout), placement.units, strict=True))
    }
    xs, ys, zs = map(range, shape.layout)
    return [Layer(x, [[nodes[x, y, z] for z in zs] for y in ys]) for x in xs]
