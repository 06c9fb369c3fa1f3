"""Kueue's queues, and how much of a resource one may take."""

from dataclasses import dataclass, field
from typing import Literal

from .nodes import Requirement, Taint, Toleration


@dataclass(frozen=True, slots=True)
class Topology:
    name: str
    levels: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Flavor:
    name: str
    node_labels: dict[str, str] = field(default_factory=dict[str, str])
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str | None = None


@dataclass(frozen=True, slots=True)
class Quota:
    nominal: int
    borrowing_limit: int | None = None
    lending_limit: int | None = None

    @property
    def kept(self) -> int:
        """Return the part of the nominal quota that the cohort may never borrow."""
        return 0 if self.lending_limit is None else max(0, self.nominal - self.lending_limit)


@dataclass(frozen=True, slots=True)
class ResourceGroup:
    covered: tuple[str, ...]
    flavors: dict[str, dict[str, Quota]]
    """Flavors are tried in this order."""


@dataclass(frozen=True, slots=True)
class ClusterQueue:
    name: str
    groups: tuple[ResourceGroup, ...]
    namespaces: tuple[Requirement, ...] | None = ()
    """These requirements select the namespaces to admit. An empty tuple admits all, and None admits none."""
    strict: bool = False
    cohort: str | None = None
    preempts_within: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaims: Literal["Never", "LowerPriority", "Any"] = "Never"

    @property
    def preempts(self) -> bool:
        return self.preempts_within != "Never" or self.reclaims != "Never"

    @property
    def flavor_names(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.groups for name in group.flavors))

    def quota(self, flavor: str, resource: str) -> Quota:
        quotas = (group.flavors.get(flavor, {}).get(resource) for group in self.groups)
        return next(filter(None, quotas), Quota(0))

    def shares_with(self, other: "ClusterQueue") -> bool:
        return other.name == self.name or (self.cohort is not None and other.cohort == self.cohort)


@dataclass(frozen=True, slots=True)
class LocalQueue:
    name: str
    namespace: str
    cluster_queue: str


@dataclass(frozen=True, slots=True)
class PriorityClass:
    name: str
    value: int
