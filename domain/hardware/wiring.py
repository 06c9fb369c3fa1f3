"""The circuits that make cubes a torus. `docs/hardware.md` explains the port map."""

from functools import cache
from typing import NamedTuple

from .grid import Dims, points
from .placement import Placement

SWITCHES_PER_AXIS = 16


class Circuit(NamedTuple):
    """A light path through one switch of a pod, from the `plus` port of a cube to the `minus` port of a cube."""

    switch: int
    plus: str
    minus: str


def torus_circuits(placement: Placement) -> list[Circuit]:
    return [
        Circuit(switch, plus, minus) for axis, plus, minus in joined_faces(placement) for switch in switches_of(axis)
    ]


def switches_of(axis: int) -> range:
    return range(axis * SWITCHES_PER_AXIS, (axis + 1) * SWITCHES_PER_AXIS)


def circuits_changed(before: Placement | None, after: Placement | None) -> int:
    """Count the circuits that are removed and added in going from one placement to the other."""
    if before is None or after is None:  # Every join comes or goes, so they need not be compared.
        shapes = [each.shape for each in (before, after) if each and each.shape.is_super_slice]
        return SWITCHES_PER_AXIS * len(_joins(shapes[0].layout, shapes[0].twisted)) if shapes else 0
    old, new = (set(joined_faces(each)) for each in (before, after))
    return SWITCHES_PER_AXIS * len(old ^ new)


def joined_faces(placement: Placement) -> list[tuple[int, str, str]]:
    """List each pair of joined cube faces as (axis, plus cube, minus cube). Every switch of that axis joins them."""
    shape, cubes = placement.shape, placement.units
    joins = _joins(shape.layout, shape.twisted) if shape.is_super_slice else ()
    return [(axis, cubes[plus], cubes[minus]) for axis, plus, minus in joins]


@cache
def _joins(layout: Dims, twisted: bool) -> tuple[tuple[int, int, int], ...]:
    slots = {point: slot for slot, point in enumerate(points(layout))}
    return tuple(
        (axis, slot, slots[_next_along(point, axis, layout, twisted)])
        for axis in range(3)
        for point, slot in slots.items()
    )


def _next_along(point: Dims, axis: int, layout: Dims, twisted: bool) -> Dims:
    moved = list(point)
    moved[axis] = (point[axis] + 1) % layout[axis]
    short = min(layout)
    if twisted and moved[axis] == 0 and layout[axis] == short:
        # A wrap on a short axis lands halfway along every long axis.
        moved = [(at + short) % side if side > short else at for at, side in zip(moved, layout, strict=True)]
    return tuple(moved)
