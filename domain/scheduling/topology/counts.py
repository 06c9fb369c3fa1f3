"""How many pods of one kind each domain has room for, kept up to date as leaves change."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sortedcontainers import SortedList

from ...model.kubernetes.nodes import add_to, pods_that_fit
from .request import Demand
from .tree import Domain, Path, Tree

LACKS = "resource"


class Count(NamedTuple):
    pods: int
    slices: int
    leader_cost: int | None
    """The leader would displace this many workers. It is None if the leader does not fit."""
    cause: str | None = None
    """If a leaf has no room at all, this says why."""

    @property
    def beside_leader(self) -> int:
        return self.pods - (self.leader_cost or 0)


class _Counted(dict[Domain, Count]):
    def __missing__(self, domain: Domain) -> Count:
        return Count(0, 0, None)


class Counts:
    """If `within` is given, only the leaves of that domain are counted, and all others have no room."""

    def __init__(self, tree: Tree, demand: Demand, within: Path = ()) -> None:
        self.tree = tree
        self._demand = demand
        layers = [(tree.levels.index(layer.level), layer.size) for layer in demand.topology.layers]
        self.slice_level, self.slice_size = layers[0] if layers else (len(tree.levels) - 1, 1)
        self.grains = [
            next((size for deeper, size in layers[1:] if deeper >= level > self.slice_level), 1)
            for level in range(len(tree.levels))
        ]
        self.of = _Counted()
        self.excluded = Counter[str]()
        self.totals = [0] * len(tree.levels)
        """Each level has room for this many pod set slices in all."""
        self._by_room: list[SortedList[tuple[int, int, Path]]] = [SortedList() for _ in tree.levels]
        self.recount(set(tree.leaves_in(within)))

    def recount(self, leaves: set[Domain]) -> None:
        changed = leaves
        for level in reversed(range(len(self.tree.levels))):
            for domain in changed:
                self._replace(level, domain, self._count(level, domain))
            changed = {domain.parent for domain in changed if domain.parent}

    def ascending(self, level: int, at_least: int) -> Iterator[Domain]:
        """Yield the level's domains that have this much room, tightest first.

        With a leader, it must fit in them too.
        """
        return (self.tree.domains[path] for _, _, path in self._by_room[level].irange((at_least, -1, ())))

    def most_room(self, level: int) -> int:
        return self._by_room[level][-1][0] if self._by_room[level] else 0

    def _count(self, level: int, domain: Domain) -> Count | None:
        if domain.is_empty:
            return None
        return self._count_parent(level, domain) if domain.children else self._count_leaf(domain)

    def _replace(self, level: int, domain: Domain, new: Count | None) -> None:
        old = self.of.pop(domain, None)
        if new is not None:
            self.of[domain] = new
        if old == new:
            return
        for count, sign in ((old, -1), (new, 1)):
            if count is None:
                continue
            self.totals[level] += sign * count.slices
            if count.cause:
                self.excluded[count.cause] += sign
            if self._demand.leader is None or count.leader_cost is not None:
                room, pods = (count.beside_leader, 0) if self._demand.leader else (count.slices, count.pods)
                index = self._by_room[level]
                (index.add if sign > 0 else index.remove)((room, pods, domain.path))

    def _count_leaf(self, leaf: Domain) -> Count:
        demand = self._demand
        cause = demand.filter.objection(leaf.nodes[0]) if self.tree.leaves_are_nodes else None
        if cause:
            return Count(0, 0, None, cause)
        pods, limit = pods_that_fit(leaf.free, demand.per_pod)
        cost = None
        if demand.leader and pods_that_fit(leaf.free, demand.leader)[0]:
            cost = pods - pods_that_fit(add_to(dict(leaf.free), demand.leader, -1), demand.per_pod)[0]
        return Count(pods, pods // self.slice_size, cost, None if pods else f'{LACKS} "{limit}"')

    def _count_parent(self, level: int, domain: Domain) -> Count:
        children, grain = [self.of[child] for child in domain.children], self.grains[level + 1]
        pods = sum(child.pods - child.pods % grain for child in children)
        slices = pods // self.slice_size if level >= self.slice_level else sum(child.slices for child in children)
        return Count(
            pods, slices, min((child.leader_cost for child in children if child.leader_cost is not None), default=None)
        )
