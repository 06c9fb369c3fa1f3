"""Choosing whole workloads to evict.

Victims are chosen only if a trial proves that the preemptor then fits, and none is chosen needlessly.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from ...model.fleet import Fleet
from ...model.kubernetes.queues import ClusterQueue
from ...model.kubernetes.state import Workload, WorkloadState
from ...model.transaction import Transaction
from ...scheduling.flavors import Blocked, choose_flavors, requests_in, unsuitability
from ...scheduling.quota import Usage, usage_of
from ...scheduling.totals import booked_on_nodes, free_chips, held_chips, missing_on_nodes, needed_chips
from .placing import try_to_admit
from .stopping import as_if_gone, is_quarantined

_Trial = Callable[[], Transaction]
"""A trial is built only when the totals cannot answer."""


class _Freed:
    """The totals as they would be without some workloads."""

    def __init__(self, fleet: Fleet, gone: Sequence[Workload] = ()) -> None:
        self._fleet = fleet
        self.usage = usage_of(fleet)
        self.chips = 0
        self.on_nodes = Counter[str]()
        for workload in gone:
            self.count(workload, 1)

    def count(self, workload: Workload, sign: int) -> None:
        assert workload.admission
        for flavor, resource, amount in workload.admission.quota:
            self.usage[workload.admission.cluster_queue or "", flavor, resource] -= sign * amount
        self.chips += sign * held_chips(self._fleet, workload)
        for resource, amount in booked_on_nodes(workload).items():
            self.on_nodes[resource] += sign * amount


class Preemption:
    """What one pending workload could gain by evicting others."""

    def __init__(self, transaction: Transaction, workload: Workload, queue: ClusterQueue | None) -> None:
        self._transaction, self._fleet, self._workload, self._queue = transaction, transaction.fleet, workload, queue
        self._contested: set[tuple[str, str]] = set()
        self._candidates: list[Workload] = []
        if queue and queue.preempts:
            self._contested = _contested(self._fleet, workload, queue)
            self._candidates = _candidates(self._fleet, workload, queue, self._contested)
            transaction.steps.taken += len(self._candidates) // 8

    def most_chips(self) -> int:
        return sum(held_chips(self._fleet, each) for each in self._candidates)

    def could_free_quota(self) -> bool:
        return any(self._has_quota(_Freed(self._fleet, pool), borrow) for pool, borrow in self._attempts())

    def choose_victims(self, accelerators: Collection[str]) -> list[Workload]:
        for pool, borrow in self._attempts():
            if not self._has_quota(_Freed(self._fleet, pool), borrow):
                continue
            if self._fits(_without(lambda: self._transaction, pool)(), borrow) and (
                victims := self._fewest_of(pool, borrow, accelerators)
            ):
                return victims
        return []

    def _attempts(self) -> Iterator[tuple[list[Workload], bool]]:
        """Yield each pool of candidates to try, and whether the workload may then borrow."""
        own = [each for each in self._candidates if self._is_own(each)]
        if len(own) < len(self._candidates):
            yield self._candidates, False  # A queue takes back only what is its own, so it may not borrow as well.
        if own and self._queue:
            yield own, not _a_lender_waits(self._fleet, self._queue)

    def _fewest_of(self, pool: list[Workload], borrow: bool, accelerators: Collection[str]) -> list[Workload]:
        """Take candidates in order until the workload fits. Then spare all that it can do without, latest first."""
        fleet, spec, freed = self._fleet, self._workload.spec, _Freed(self._fleet)
        missing_chips = needed_chips(fleet, spec, self._queue) - free_chips(fleet.hardware, accelerators)
        missing = missing_on_nodes(fleet, spec, self._queue)

        def totals_allow() -> bool:
            return freed.chips >= missing_chips and freed.on_nodes >= missing and self._has_quota(freed, borrow)

        def needed(some: list[Workload], without_others: _Trial) -> list[Workload]:
            """Halving lets trials share their events, so each victim is stopped only a logarithmic number of times."""
            if len(some) == 1:
                freed.count(some[0], -1)
                if totals_allow() and self._fits(without_others(), borrow):
                    return []
                freed.count(some[0], 1)
                return some
            earlier, later = some[: len(some) // 2], some[len(some) // 2 :]
            later = needed(later, _without(without_others, earlier))
            return needed(earlier, _without(without_others, later)) + later

        victims, trial, stopped = list[Workload](), self._transaction, 0
        for candidate in pool:
            is_leaving = candidate.state is WorkloadState.STOPPING  # Its queue may have stopped borrowing since.
            if not (is_leaving or self._is_own(candidate) or _borrows(fleet, candidate, self._contested, freed.usage)):
                continue
            victims.append(candidate)
            freed.count(candidate, 1)
            if totals_allow():
                trial, stopped = as_if_gone(trial, [each.spec.key for each in victims[stopped:]]), len(victims)
                if self._fits(trial, borrow):
                    *others, last = victims
                    return [*(needed(others, _without(lambda: self._transaction, [last])) if others else ()), last]
        return []

    def _is_own(self, other: Workload) -> bool:
        return bool(self._queue and other.admission and other.admission.cluster_queue == self._queue.name)

    def _has_quota(self, freed: _Freed, borrow: bool) -> bool:
        assert self._queue
        choice = choose_flavors(self._fleet, self._workload.spec, self._queue, borrow=borrow, usage=freed.usage)
        return not isinstance(choice, Blocked)

    def _fits(self, trial: Transaction, borrow: bool) -> bool:
        return not isinstance(try_to_admit(trial, self._workload, self._queue, borrow=borrow), Blocked)


def seniority(fleet: Fleet, workload: Workload, queue: ClusterQueue | None) -> int:
    """Return a number on which workloads with the same spec agree if they may preempt the same others."""
    if queue is None or queue.preempts_within != "LowerOrNewerEqualPriority":
        return 0
    workloads = fleet.cluster.workloads
    return sum(workloads[key].submitted_position > workload.submitted_position for key in fleet.cluster.admissions.keys)


def _without(trial: _Trial, gone: list[Workload]) -> _Trial:
    return cache(lambda: as_if_gone(trial(), [each.spec.key for each in gone]))


def _contested(fleet: Fleet, workload: Workload, queue: ClusterQueue) -> set[tuple[str, str]]:
    return {
        (flavor, resource)
        for group in queue.groups
        for pod_set in workload.spec.pod_sets
        for flavor in group.flavors
        if not unsuitability(fleet.cluster.queues, queue, flavor, pod_set)
        for resource in requests_in(group, pod_set)
    }


def _a_lender_waits(fleet: Fleet, queue: ClusterQueue) -> bool:
    """Say whether another queue of the cohort that may reclaim has a pending workload.

    If so, nothing is evicted to make way for a borrower. The lender would then evict the borrower, and two queues that
    both did this would go round for ever.
    """
    queues = fleet.cluster.queues.cluster_queues
    waiting = (queues[bucket.queue] for bucket in fleet.cluster.backlog.buckets.values() if bucket.queue)
    return any(other.name != queue.name and queue.shares_with(other) and other.reclaims != "Never" for other in waiting)


def _candidates(
    fleet: Fleet, workload: Workload, queue: ClusterQueue, contested: set[tuple[str, str]]
) -> list[Workload]:
    queues = fleet.cluster.queues
    priority = queues.priority_of(workload.spec)
    found: list[tuple[tuple[bool, bool, int, int], Workload]] = []
    for other in (fleet.cluster.workloads[key] for key in fleet.cluster.admissions.keys):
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


def _borrows(fleet: Fleet, candidate: Workload, contested: set[tuple[str, str]], usage: Usage) -> bool:
    """Say whether the candidate's queue is above its nominal quota, given this usage."""
    assert candidate.admission
    queue = fleet.cluster.queues.cluster_queues[candidate.admission.cluster_queue or ""]
    return any(
        (flavor, resource) in contested and usage[queue.name, flavor, resource] > queue.quota(flavor, resource).nominal
        for flavor, resource, _ in candidate.admission.quota
    )
