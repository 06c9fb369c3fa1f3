"""Kueue's rule for how much of a resource a ClusterQueue may take, with borrowing and lending."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ..model.fleet import Fleet
from ..model.kubernetes.queues import ClusterQueue

Usage = Mapping[tuple[str, str, str], int]
"""Quota in use is keyed by ClusterQueue, flavor and resource."""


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


def usage_of(fleet: Fleet) -> Counter[tuple[str, str, str]]:
    """A workload that is stopping still holds its quota."""
    return Counter(
        {
            (queue, flavor, resource): amount
            for queue, flavors in fleet.cluster.admissions.quota.items()
            for flavor, used in flavors.items()
            for resource, amount in used.items()
        }
    )
