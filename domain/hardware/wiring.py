"""The circuits that make cubes a torus. `docs/hardware.md` explains the port map."""

from typing import NamedTuple

from .grid import Dims, points
from .placement import Placement

SWITCHES_PER_AXIS = 16


class Circuit(NamedTuple):
    """On one switch of a pod, light from the `plus` port of a cube to the `minus` port of a cube."""

    switch: int
    plus: str
    minus: str


def torus_circuits(placement: Placement) -> list[Circuit]:
    shape = placement.shape
    if not shape.is_super_slice:
        return []
    layout = shape.layout
    cube_at = dict(zip(points(layout), placement.units, strict=True))
    circuits: list[Circuit] = []
    for axis in range(3):
        switches = range(axis * SWITCHES_PER_AXIS, (axis + 1) * SWITCHES_PER_AXIS)
        for point, cube in cube_at.items():
            neighbour = cube_at[_next_along(point, axis, layout, shape.twisted)]
            circuits += [Circuit(switch, cube, neighbour) for switch in switches]
    return circuits


def _next_along(point: Dims, axis: int, layout: Dims, twisted: bool) -> Dims:
    moved = list(point)
    moved[axis] = (point[axis] + 1) % layout[axis]
    short = min(layout)
    if twisted and moved[axis] == 0 and layout[axis] == short:
        # A wrap on a short axis lands halfway along every long axis.
        moved = [(at + short) % side if side > short else at for at, side in zip(moved, layout, strict=True)]
    return tuple(moved)
