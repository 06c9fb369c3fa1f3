"""The graph of chips that some circuits make. It shares no code with the product's wiring."""

from collections import defaultdict
from fractions import Fraction
from itertools import product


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


def search(graph, start):
    """Hops to each chip, and the number of shortest paths, in order of distance."""
    hops, paths, queue = {start: 0}, {start: 1}, [start]
    for chip in queue:
        for neighbour in graph[chip]:
            if neighbour not in hops:
                hops[neighbour], paths[neighbour] = hops[chip] + 1, 0
                queue.append(neighbour)
            if hops[neighbour] == hops[chip] + 1:
                paths[neighbour] += paths[chip]
    return hops, paths


def measures(graph):
    """Links, diameter and mean hops. Every chip of a torus sees the same, which is checked on a sample."""
    assert all(len(set(neighbours)) == len(neighbours) == 6 for neighbours in graph.values())
    seen = set()
    for start in list(graph)[::13]:
        hops, _ = search(graph, start)
        assert len(hops) == len(graph)
        seen.add((max(hops.values()), Fraction(sum(hops.values()), len(graph) - 1)))
    assert len(seen) == 1
    return (len(graph) * 3, *seen.pop())


def peak_link_load(graph):
    """Ordered chip pairs on the busiest directed link, with traffic split evenly over all shortest paths."""
    load = defaultdict(float)
    for start in graph:
        hops, paths = search(graph, start)
        onward = defaultdict(float)
        for chip in reversed(hops):
            for earlier in graph[chip]:
                if hops[earlier] == hops[chip] - 1:
                    share = paths[earlier] / paths[chip] * (1 + onward[chip])
                    load[earlier, chip] += share
                    onward[earlier] += share
    return max(load.values())
