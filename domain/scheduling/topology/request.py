"""What a pod set asks of a topology, and the answer when it cannot have it."""

from dataclasses import dataclass, field
from typing import Literal

from ...model.kubernetes.nodes import PODS, UNIT, NodeFilter, Resources
from ...model.kubernetes.topology import TopologyRequest

Shares = tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class Demand:
    count: int
    per_pod: Shares
    topology: TopologyRequest = field(default_factory=TopologyRequest)
    filter: NodeFilter = field(default_factory=NodeFilter)
    leader: Shares | None = None
    """If there is a leader, this is its resource request. It is one more pod, which shares the workers' domain."""


def shares_of(request: Resources) -> Shares:
    """Return the request in a hashable form, adding the one unit of `pods` that every pod takes on its node."""
    return tuple(sorted({**request, PODS: UNIT}.items()))


@dataclass(frozen=True, slots=True)
class NoFit:
    topology: str
    fit: int
    wanted: int
    unit: Literal["pod", "slice"]
    total_nodes: int
    excluded: dict[str, int]
    layers: tuple[tuple[str, int, int], ...] = ()
    """If the request has several layers, this gives each one's level, how many slices fit, and how many are wanted."""

    def __str__(self) -> str:
        """Word the failure as Kueue does, so that it can be compared with a real cluster's message."""
        if self.layers:
            counts = (f"; {fit}/{wanted} slice(s) fit on level {level}" for level, fit, wanted in self.layers)
            problem = f"doesn't allow to fit{''.join(counts)}"
        elif self.fit:
            problem = f"allows to fit only {self.fit} out of {self.wanted} {self.unit}(s)"
        else:
            problem = f"doesn't allow to fit any of {self.wanted} {self.unit}(s)"
        causes = ", ".join(sorted(f"{cause}: {count}" for cause, count in self.excluded.items()))
        return f'topology "{self.topology}" {problem}' + (
            f". Total nodes: {self.total_nodes}; excluded: {causes}" if causes else ""
        )
