"""Which pending workloads are worth trying again."""

from ...core.events import Author
from ...model.fleet import Fleet
from ...model.kubernetes.backlog import CONFIGURATION, Bucket, empty_bucket_for
from ...model.kubernetes.state import Workload
from ...model.transaction import Transaction
from ...scheduling.flavors import Blocked
from ...scheduling.totals import lacks_chips, needed_chips
from .checks import problems_of
from .placing import try_to_admit


def still_blocked(fleet: Fleet, bucket: Bucket) -> int:
    """Count the first entries of the bucket that would fail as they did when they were last tried."""
    backlog, least = fleet.cluster.backlog, bucket.least_chips
    if backlog.has_changed((CONFIGURATION, *bucket.quota), bucket.tried_at):
        return 0
    if least is None or not backlog.has_changed(bucket.hardware, bucket.tried_at):
        return bucket.tried
    return bucket.tried if lacks_chips(fleet.hardware, bucket.hardware, least) else 0


def is_due(fleet: Fleet, bucket: Bucket) -> bool:
    return still_blocked(fleet, bucket) < len(bucket.entries)


def buckets_to_visit(fleet: Fleet) -> list[Bucket]:
    """Return the buckets that are due, and all that they compete with, since an admission may make those due too."""
    found, others = list[Bucket](), list[Bucket]()
    for bucket in fleet.cluster.backlog.buckets.values():
        (found if is_due(fleet, bucket) else others).append(bucket)
    for bucket in found:  # The list grows as it is read.
        scopes = set(bucket.scopes)
        found += [other for other in others if not scopes.isdisjoint(other.scopes)]
        others = [other for other in others if scopes.isdisjoint(other.scopes)]
    return found


def present_obstacle(fleet: Fleet, workload: Workload) -> Blocked:
    """Say what a workload waits for. One that is short of chips is not retried, so its logged reason may be old."""
    logged, spec, queues = Blocked(workload.waiting_for, workload.reason), workload.spec, fleet.cluster.queues
    if not workload.did_not_fit:
        return logged
    queue = queues.cluster_queue_of(spec)
    bucket = empty_bucket_for(spec, queues, on_listed_nodes=fleet.cluster.listed_nodes is not None)
    if (
        not fleet.cluster.backlog.has_changed((CONFIGURATION, *bucket.scopes), workload.position)
        or not lacks_chips(fleet.hardware, bucket.hardware, needed_chips(fleet, spec, queue))
        or problems_of(fleet, spec)
    ):
        return logged
    found = try_to_admit(Transaction(fleet, fleet.time, Author()), workload, queue)
    return found if isinstance(found, Blocked) else logged
