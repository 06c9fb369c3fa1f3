"""A slice as the links between its chips."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from math import prod

from ...hardware.catalog import read_accelerator
from ...hardware.grid import Dims
from ...hardware.shapes import Shape, resolve_shape


@dataclass(frozen=True, slots=True)
class Mesh:
    shape: Shape
    wraps: tuple[bool, ...]

    @staticmethod
    def of(accelerator: str, topology: str | None, wraparound: bool | None = None, twisted: bool = False) -> "Mesh":
        shape = resolve_shape(accelerator, topology, twisted)
        return Mesh(shape, shape.wraparound if wraparound is None else (wraparound,) * len(shape.dims))

    @property
    def dims(self) -> Dims:
        return self.shape.dims

    def links_along(self, axis: int) -> int:
        """Count the links along `axis` of a corner chip, which has the fewest."""
        return 0 if self.dims[axis] == 1 else 2 if self.wraps[axis] else 1

    def corner_links(self) -> int:
        return sum(map(self.links_along, range(len(self.dims))))

    def farthest_along(self, axis: int) -> int:
        return self.dims[axis] // 2 if self.wraps[axis] else self.dims[axis] - 1

    def route(self, source: Dims, destination: Dims) -> tuple[int, int]:
        """Return the length of a shortest path in hops, and how many of the source's links begin such a path."""
        hops = links = 0
        for start, end, side, wraps in zip(source, destination, self.dims, self.wraps, strict=True):
            apart = abs(end - start)
            hops += min(apart, side - apart) if wraps else apart
            links += 0 if not apart else 2 if wraps and 2 * apart == side else 1
        return hops, links


def names_a_size(accelerator: str) -> bool:
    spelling = read_accelerator(accelerator)
    return spelling.type_count is not None or spelling.topology is not None


def twisted_traffic(dims: Dims) -> tuple[Fraction, int]:
    """Return the load on the busiest link of a twisted torus, and the torus's diameter.

    The load counts ordered pairs of chips, with each pair's traffic split evenly over all of its shortest paths.

    A twisted torus looks the same from every chip. So a link's load is the mean number of hops in its direction, added
    up over the destinations of any one chip.
    """
    directions = [(axis, step) for axis in range(3) for step in (1, -1)]
    # `front` maps each chip at the current distance to its number of shortest paths, and to the hops in each direction
    # summed over those paths.
    front: dict[Dims, tuple[int, list[int]]] = {(0, 0, 0): (1, [0] * 6)}
    seen, loads, diameter = set(front), [Fraction(0)] * 6, 0
    while len(seen) < prod(dims):
        reached: defaultdict[Dims, tuple[int, list[int]]] = defaultdict(lambda: (0, [0] * 6))
        for chip, (paths, hops) in front.items():
            for index, (axis, step) in enumerate(directions):
                if (beside := _twisted_neighbour(chip, axis, step, dims)) not in seen:
                    known_paths, known_hops = reached[beside]
                    more = [
                        a + b + paths * (at == index) for at, (a, b) in enumerate(zip(known_hops, hops, strict=True))
                    ]
                    reached[beside] = known_paths + paths, more
        front, diameter = reached, diameter + 1
        seen.update(front)
        for paths, hops in front.values():
            loads = [load + Fraction(count, paths) for load, count in zip(loads, hops, strict=True)]
    return max(loads), diameter


def _twisted_neighbour(chip: Dims, axis: int, step: int, dims: Dims) -> Dims:
    moved, short = list(chip), min(dims)
    moved[axis] += step
    if dims[axis] == short and not 0 <= moved[axis] < short:
        moved = [at + short if side > short else at for at, side in zip(moved, dims, strict=True)]
    return tuple(at % side for at, side in zip(moved, dims, strict=True))
