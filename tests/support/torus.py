"""The graph of chips that some circuits make. It shares no code with the product's wiring."""

from collections import defaultdict
from fractions import Fraction
from itertools import pairwise, product


def chip_graph(cubes, circuits):
    """Each chip, as (cube, x, y, z), with its neighbours. `circuits` have `switch`, `plus` and `minus`."""
    graph = defaultdict(list)

    def join(a, b):
        graph[a].append(b)
        graph[b].append(a)

    for cube, point, axis in product(cubes, product(range(4), repeat=3), range(3)):
        if point[axis] < 3:
            join((cube, *point), (cube, *(at + (i == axis) for i, at in enumerate(point))))
    for circuit in circuits:
        axis, face = divmod(circuit.switch, 16)
        across = list(divmod(face, 4))
        join((circuit.plus, *across[:axis], 3, *across[axis:]), (circuit.minus, *across[:axis], 0, *across[axis:]))
    return graph


def numbered(graph):
    """The neighbours of each chip, by number. Lists of numbers are searched several times faster than tuples."""
    number = {chip: index for index, chip in enumerate(graph)}
    return [[number[neighbour] for neighbour in neighbours] for neighbours in graph.values()]


def rings(neighbours, start):
    """The chips at each number of hops from `start`."""
    found, seen, ring = [], set(), {start}
    while ring:
        found.append(ring)
        seen |= ring
        ring = set().union(*map(neighbours.__getitem__, ring)) - seen
    return found


def measures(graph):
    """Links, diameter and mean hops. Every chip of a torus sees the same, which is checked on a sample."""
    assert all(len(set(neighbours)) == len(neighbours) == 6 for neighbours in graph.values())
    neighbours, seen = numbered(graph), set()
    for start in range(0, len(graph), 13):
        sizes = list(map(len, rings(neighbours, start)))
        assert sum(sizes) == len(graph)
        seen.add((len(sizes) - 1, Fraction(sum(hops * size for hops, size in enumerate(sizes)), len(graph) - 1)))
    assert len(seen) == 1
    return (len(graph) * 3, *seen.pop())


def peak_link_load(graph):
    """Ordered chip pairs on the busiest directed link, with traffic split evenly over all shortest paths."""
    neighbours, load = numbered(graph), defaultdict(float)
    for start in range(len(graph)):
        links = [
            (earlier, chip)
            for inner, outer in pairwise(rings(neighbours, start))
            for chip in outer
            for earlier in neighbours[chip]
            if earlier in inner
        ]
        paths, onward = [0] * len(graph), [0.0] * len(graph)
        paths[start] = 1
        for earlier, chip in links:
            paths[chip] += paths[earlier]
        for earlier, chip in reversed(links):
            share = paths[earlier] / paths[chip] * (1 + onward[chip])
            load[earlier, chip] += share
            onward[earlier] += share
    return max(load.values())
