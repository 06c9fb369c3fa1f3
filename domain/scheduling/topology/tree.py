"""Nodes arranged in the domains of a topology, and what is free in each leaf."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...hardware.labels import HOSTNAME
from ...model.kubernetes.nodes import Node, Resources, add_to, pods_that_fit
from .request import Shares

Path = tuple[str, ...]


@dataclass(eq=False, slots=True)
class Domain:
    path: Path
    parent: "Domain | None"
    children: list["Domain"] = field(default_factory=list["Domain"])
    nodes: list[Node] = field(default_factory=list[Node])
    """Only a leaf has `nodes` and `free`."""
    free: Resources = field(default_factory=Resources)


class Tree:
    def __init__(self, name: str, levels: Sequence[str], nodes: Iterable[Node], labels: Mapping[str, str]) -> None:
        """Build the tree from the schedulable nodes that match `labels` and have a label for every level."""
        self.name = name
        self.levels = tuple(levels)
        self.leaves_are_nodes = self.levels[-1] == HOSTNAME
        self.domains: dict[Path, Domain] = {}
        self.by_level: list[list[Domain]] = [[] for _ in levels]
        self.paths: dict[str, Path] = {}
        """Every matching node has a path here, even one that is unschedulable and so not in the tree."""
        self.watchers: dict[object, set[Domain]] = {}
        """For each cached `Counts`, this holds the leaves that have changed since it last recounted."""
        self._booked: dict[str, Resources] = {}
        for node in sorted(nodes, key=lambda node: node.name):
            values = {HOSTNAME: node.name} | node.labels
            if all(level in values for level in levels) and all(
                values.get(key) == value for key, value in labels.items()
            ):
                self.paths[node.name] = tuple(values[level] for level in levels)
                if node.schedulable:
                    leaf = self._domain(self.paths[node.name])
                    leaf.nodes.append(node)
                    add_to(leaf.free, node.unused().items())

    def book(self, node: str, per_pod: Shares, pods: int) -> None:
        """Book pods on a node, or free them if `pods` is negative.

        Usage stays on the leaf even if the node has left.
        """
        if leaf := self.domains.get(self.paths.get(node, ())):
            add_to(leaf.free, per_pod, -pods)
            add_to(self._booked.setdefault(node, {}), per_pod, pods)
            for changed in self.watchers.values():
                changed.add(leaf)

    def nodes_for(self, assignment: Iterable[tuple[Domain, int]], per_pod: Shares) -> list[str]:
        """Choose a node for each pod, in rank order. Within a leaf of several nodes, Kueue leaves that choice open."""
        names: list[str] = []
        for leaf, pods in assignment:
            if len(leaf.nodes) == 1:
                names += [leaf.nodes[0].name] * pods
                continue
            places: list[str] = []
            for node in leaf.nodes:
                free = add_to(node.unused(), self._booked.get(node.name, {}).items(), -1)
                places += [node.name] * min(pods, pods_that_fit(free, per_pod)[0])
            names += (places + [leaf.nodes[0].name] * pods)[:pods]
        return names

    def _domain(self, path: Path) -> Domain:
        if path not in self.domains:
            parent = self._domain(path[:-1]) if len(path) > 1 else None
            self.domains[path] = Domain(path, parent)
            self.by_level[len(path) - 1].append(self.domains[path])
            if parent:
                parent.children.append(self.domains[path])
        return self.domains[path]
