"""Kueue's queues, and how much of a resource one may take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from .nodes import Requirement, Taint, Toleration

Usage = Mapping[tuple[str, str, str], int]
"""By ClusterQueue, flavor and resource."""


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
        """What the cohort may never borrow."""
        return 0 if self.lending_limit is None else max(0, self.nominal - self.lending_limit)


@dataclass(frozen=True, slots=True)
class ResourceGroup:
    covered: tuple[str, ...]
    flavors: dict[str, dict[str, Quota]]
    """In the order in which they are tried."""


@dataclass(frozen=True, slots=True)
class ClusterQueue:
    name: str
    groups: tuple[ResourceGroup, ...]
    namespaces: tuple[Requirement, ...] | None = ()
    """None admits no namespace."""
    strict: bool = False
    cohort: str | None = None
    preempts_within: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaims: Literal["Never", "LowerPriority", "Any"] = "Never"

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


def available(
    queue: ClusterQueue, queues: Iterable[ClusterQueue], usage: Usage, flavor: str, resource: str, *, borrow: bool
) -> int:
    own, used = queue.quota(flavor, resource), usage.get((queue.name, flavor, resource), 0)
    shared = 0
    for member in (other for other in queues if queue.shares_with(other)):
        quota = member.quota(flavor, resource)
        shared += quota.nominal - quota.kept - max(0, usage.get((member.name, flavor, resource), 0) - quota.kept)
    limit = own.borrowing_limit if borrow else 0
    most = max(0, own.kept - used) + shared
    return max(0, most if limit is None else min(most, own.nominal + limit - used))
