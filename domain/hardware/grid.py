"""The geometry of a unit: a cube, or a whole 2D pod.

A set of chips in a unit is a bit mask, with the last axis varying fastest.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import prod
from typing import NamedTuple

Dims = tuple[int, ...]
Chips = Mapping[str, int]
"""A set of chips across units maps each unit's id to a mask."""


class Box(NamedTuple):
    origin: Dims
    mask: int


def points(size: Dims) -> Iterator[Dims]:
    return product(*map(range, size))


def spelled(dims: Dims) -> str:
    return "x".join(map(str, dims))


def bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def union(*sets: Chips) -> dict[str, int]:
    """Join sets of chips. The first is copied whole and the others are walked, so pass the largest first."""
    joined = dict(sets[0]) if sets else {}
    for chips in sets[1:]:
        for unit, mask in chips.items():
            joined[unit] = joined.get(unit, 0) | mask
    return joined


def without(chips: Chips, removed: Chips) -> dict[str, int]:
    rest = dict(chips)
    for unit in filter(chips.__contains__, removed):
        rest[unit] &= ~removed[unit]
        if not rest[unit]:
            del rest[unit]
    return rest


@dataclass(frozen=True)
class Grid:
    size: Dims
    host_size: Dims

    @cached_property
    def chip_count(self) -> int:
        return prod(self.size)

    @cached_property
    def host_chip_count(self) -> int:
        return prod(self.host_size)

    @cached_property
    def whole(self) -> int:
        return (1 << self.chip_count) - 1

    @cached_property
    def hosts(self) -> tuple[Box, ...]:
        return self.boxes(self.host_size)

    def chip_at(self, point: Dims) -> int:
        index = 0
        for coordinate, length in zip(point, self.size, strict=True):
            index = index * length + coordinate
        return index

    def point_of(self, chip: int) -> Dims:
        return tuple(chip // prod(self.size[axis + 1 :]) % side for axis, side in enumerate(self.size))

    def boxes(self, size: Dims) -> tuple[Box, ...]:
        """Return every aligned box of this size. The boxes do not overlap, and together they fill the unit."""
        return _boxes(self, size)

    def mask(self, origin: Dims, size: Dims) -> int:
        return self.boxes(size)[0].mask << self.chip_at(origin)

    def host_of(self, mask: int) -> int:
        """Return the index of the host that carries the first of these chips."""
        return self._host_by_chip[(mask & -mask).bit_length() - 1]

    def whole_hosts(self, mask: int) -> int:
        """Return these chips, and all that share a host with them."""
        return sum(host.mask for host in self.hosts if host.mask & mask)

    @cached_property
    def _host_by_chip(self) -> dict[int, int]:
        return {chip: index for index, host in enumerate(self.hosts) for chip in bits(host.mask)}


@cache
def _boxes(grid: Grid, size: Dims) -> tuple[Box, ...]:
    first = sum(1 << grid.chip_at(point) for point in points(size))
    origins = product(*(range(0, length, side) for length, side in zip(grid.size, size, strict=True)))
    return tuple(Box(origin, first << grid.chip_at(origin)) for origin in origins)


CUBE = Grid(size=(4, 4, 4), host_size=(2, 2, 1))
