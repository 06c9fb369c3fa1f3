"""Choosing whole workloads to evict.

Victims are chosen only if a trial proves that the preemptor then fits, and none is chosen needlessly.
"""

from ...model.fleet import Fleet
from ...model.kubernetes.queues import ClusterQueue
from ...model.kubernetes.state import Workload, WorkloadState
from ...model.transaction import Transaction
from ...scheduling.flavors import Blocked, requests_in, unsuitability
from ...scheduling.quota import usage_of
from .placing import try_to_admit
from .stopping import as_if_gone, is_quarantined


def choose_victims(transaction: Transaction, workload: Workload, queue: ClusterQueue) -> list[Workload]:
    contested = {
        (flavor, resource)
        for group in queue.groups
        for pod_set in workload.spec.pod_sets
        for flavor in group.flavors
        if not unsuitability(transaction.fleet.cluster.queues, queue, flavor, pod_set)
        for resource in requests_in(group, pod_set)
    }
    candidates = _candidates(transaction.fleet, workload, queue, contested)
    own = [each for each in candidates if each.admission and each.admission.cluster_queue == queue.name]
    # A queue takes back only what is its own, so one that reclaims may not borrow as well.
    may_borrow = not _a_lender_waits(transaction.fleet, queue)
    attempts = [(candidates, False), (own, may_borrow)] if own != candidates else [(own, may_borrow)]
    for pool, borrow in attempts:

        def fits(gone: list[Workload], borrow: bool = borrow) -> bool:
            trial = as_if_gone(transaction, [each.spec.key for each in gone])
            return not isinstance(try_to_admit(trial, workload, queue, borrow=borrow), Blocked)

        if not pool or not fits(pool):
            continue
        victims: list[Workload] = []
        for candidate in pool:
            is_leaving = candidate.state is WorkloadState.STOPPING  # Its queue may have stopped borrowing since.
            if is_leaving or candidate in own or _borrows(transaction.fleet, candidate, contested, victims):
                victims.append(candidate)
                if fits(victims):
                    for spared in reversed(victims[:-1]):
                        rest = [each for each in victims if each is not spared]
                        victims = rest if fits(rest) else victims
                    return victims
    return []


def _a_lender_waits(fleet: Fleet, queue: ClusterQueue) -> bool:
    """Say whether another queue of the cohort that may reclaim has a pending workload.

    If so, nothing is evicted to make way for a borrower. The lender would then evict the borrower, and two queues that
    both did this would go round for ever.
    """
    pending = (each for each in fleet.cluster.workloads.values() if each.state is WorkloadState.PENDING)
    waiting = filter(None, (fleet.cluster.queues.cluster_queue_of(each.spec) for each in pending))
    return any(other.name != queue.name and queue.shares_with(other) and other.reclaims != "Never" for other in waiting)


def _candidates(
    fleet: Fleet, workload: Workload, queue: ClusterQueue, contested: set[tuple[str, str]]
) -> list[Workload]:
    queues = fleet.cluster.queues
    priority = queues.priority_of(workload.spec)
    found: list[tuple[tuple[bool, bool, int, int], Workload]] = []
    for other in fleet.cluster.workloads.values():
        theirs = queues.cluster_queues.get(other.admission.cluster_queue or "") if other.admission else None
        if not other.admission or not theirs or not queue.shares_with(theirs):
            continue
        lead, is_own = priority - queues.priority_of(other.spec), theirs.name == queue.name
        allowed = {
            "Never": False,
            "LowerPriority": lead > 0,
            "LowerOrNewerEqualPriority": lead > 0
            or (lead == 0 and other.submitted_position > workload.submitted_position),
            "Any": True,
        }[queue.preempts_within if is_own else queue.reclaims]
        if (
            allowed
            and not is_quarantined(fleet, other)
            and any((flavor, resource) in contested for flavor, resource, _ in other.admission.quota)
        ):
            found.append(((other.state is not WorkloadState.STOPPING, is_own, -lead, -other.admitted_position), other))
    return [other for _, other in sorted(found, key=lambda pair: pair[0])]


def _borrows(fleet: Fleet, candidate: Workload, contested: set[tuple[str, str]], gone: list[Workload]) -> bool:
    """Say whether the candidate's queue would still be above its nominal quota without the workloads in `gone`."""
    assert candidate.admission
    queue, usage = fleet.cluster.queues.cluster_queues[candidate.admission.cluster_queue or ""], usage_of(fleet)
    for admission in filter(None, (each.admission for each in gone)):
        usage.subtract(
            {(admission.cluster_queue or "", flavor, resource): amount for flavor, resource, amount in admission.quota}
        )
    return any(
        (flavor, resource) in contested and usage[queue.name, flavor, resource] > queue.quota(flavor, resource).nominal
        for flavor, resource, _ in candidate.admission.quota
    )
