"""The scheduling cycle for workloads: take each queue's head, order the heads, and admit, preempt or set aside."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from heapq import merge
from itertools import count, repeat, takewhile
from typing import NamedTuple

import msgspec

from ...core.text import listed
from ...model.kubernetes.backlog import CONFIGURATION, RULES_VERSION, BacklogEntry, Bucket
from ...model.kubernetes.events import Tried, WorkloadBlocked, WorkloadsTried
from ...model.kubernetes.queues import ClusterQueue
from ...model.kubernetes.spec import WorkloadSpec
from ...model.kubernetes.state import Workload, WorkloadState
from ...model.transaction import Transaction
from ...scheduling.flavors import Blocked, Choice, choose_flavors
from ...scheduling.totals import lacks_chips, needed_chips
from .checks import problems_of
from .placing import try_to_admit
from .preemption import Preemption, seniority
from .retrying import rivals_to_visit, still_blocked
from .stopping import stop

MAX_CYCLES = 100
"""A preemption ends a cycle and starts another. After this many cycles, the rest waits for the next decision."""
STEPS_PER_TRY = 4
"""A try takes about as long as this many events."""


class _Hold(NamedTuple):
    """A workload that could not be admitted may keep those behind it waiting for the rest of the cycle."""

    queue: ClusterQueue
    reason: str
    covers_cohort: bool

    def applies_to(self, other: ClusterQueue) -> bool:
        return self.queue.shares_with(other) if self.covers_cohort else self.queue is other


class _Refusal(NamedTuple):
    blocked: Blocked | None
    """This is None if the totals ruled the workload out, and the reason that it has already will do."""
    least_chips: int | None = None
    """See `Bucket.least_chips`."""
    victims: tuple[Workload, ...] = ()
    is_held: bool = False


class _Place(NamedTuple):
    entry: BacklogEntry
    index_in_bucket: int
    bucket: Bucket


@dataclass(slots=True)
class _Progress:
    """The entries of one bucket that this cycle has left pending."""

    since: int
    count: int = 0
    least_chips: set[int | None] = field(default_factory=set[int | None])


@dataclass(slots=True)
class _Budget:
    """Buckets that compete share one budget, so they keep their order and hold up no others."""

    steps_left: float
    has_cut_cycle: bool = False


def admit_workloads(transaction: Transaction) -> None:
    """Run one pass. Whatever its budgets do not reach stays due, for the next."""
    budgets: dict[str, _Budget] = {}
    for _ in range(MAX_CYCLES):
        buckets = list[Bucket]()
        for rivals in rivals_to_visit(transaction.fleet):
            left = (budgets[each.name].steps_left for each in rivals if each.name in budgets)
            budget = _Budget(min(left, default=transaction.steps.per_pass))
            budgets.update((each.name, budget) for each in rivals)
            buckets += rivals
        if not buckets or _Cycle(transaction, buckets, budgets).run():
            return


class _Cycle:
    def __init__(self, transaction: Transaction, buckets: list[Bucket], budgets: dict[str, _Budget]) -> None:
        self._transaction = transaction
        self._buckets = buckets
        self._budgets = budgets
        self._queues = transaction.fleet.cluster.queues.cluster_queues
        self._holds: list[_Hold] = []
        self._progress: dict[str, _Progress] = {}
        # These three hold answers for the fleet as it has been since the last admission.
        self._still_blocked: dict[str, int] = {}
        self._refusals: dict[object, _Refusal] = {}
        self._borrows: dict[bytes, bool] = {}

    def run(self) -> bool:
        """Return False if a preemption ended the cycle, so that another has to start."""
        for entry, index, bucket in self._in_order():
            workload = self._transaction.fleet.cluster.workloads[entry.key]
            queue = self._queues[bucket.queue] if bucket.queue else None
            hold = next((each.reason for each in self._holds if queue and each.applies_to(queue)), None)
            if index < self._count_still_blocked(bucket):
                self._set_aside(workload, bucket, bucket.least_chips, is_held=bool(hold))
                continue
            budget, steps_before = self._budgets[bucket.name], self._transaction.steps.taken
            if budget.steps_left <= 0:
                budget.has_cut_cycle = True
                continue
            outcome = (
                _Refusal(Blocked("queue", hold), is_held=True)
                if hold
                else self._try_once_for_class(workload, queue, bucket)
            )
            has_stopped_victims = isinstance(outcome, _Refusal) and self._refuse(workload, outcome)
            budget.steps_left -= self._transaction.steps.taken - steps_before
            if isinstance(outcome, Transaction):
                self._transaction.adopt(outcome)
                self._forget_answers()
                continue
            if has_stopped_victims:
                return False
            latest = self._transaction.fleet.cluster.workloads[entry.key]
            if latest.has_preempted != workload.has_preempted:
                self._forget_answers()
                self._progress.setdefault(bucket.name, _Progress(since=0))  # Its entries are in another order now.
            self._set_aside(latest, bucket, outcome.least_chips, is_held=bool(hold))
        self._log_progress()
        return True

    def _in_order(self) -> Iterator[_Place]:
        by_queue: dict[str | None, list[Iterator[_Place]]] = {}
        for bucket in self._buckets:
            places = map(_Place, bucket.entries, count(), repeat(bucket))
            by_queue.setdefault(bucket.queue, []).append(takewhile(self._is_in_reach, places))
        waiting = {name: merge(*places) for name, places in by_queue.items()}
        heads = {name: next(places) for name, places in waiting.items()}

        def order(name: str | None) -> tuple[bool, bool, BacklogEntry]:
            entry = heads[name].entry
            return entry.has_not_preempted, name is not None and self._would_borrow(entry, name), entry

        while heads:
            name = min(heads, key=order) if len(heads) > 1 else next(iter(heads))
            if self._is_in_reach(head := heads.pop(name)):
                yield head
            if following := next(waiting[name], None):
                heads[name] = following

    def _is_in_reach(self, place: _Place) -> bool:
        return not self._budgets[place.bucket.name].has_cut_cycle

    def _would_borrow(self, entry: BacklogEntry, queue: str) -> bool:
        fleet = self._transaction.fleet
        spec = fleet.cluster.workloads[entry.key].spec
        if (key := _equivalence_class(spec)) not in self._borrows:
            choice = choose_flavors(fleet, spec, self._queues[queue])
            self._borrows[key] = isinstance(choice, Choice) and choice.borrows
        return self._borrows[key]

    def _count_still_blocked(self, bucket: Bucket) -> int:
        if (name := bucket.name) not in self._still_blocked:
            self._still_blocked[name] = still_blocked(self._transaction.fleet, bucket)
        return self._still_blocked[name]

    def _forget_answers(self) -> None:
        self._still_blocked, self._refusals, self._borrows = {}, {}, {}

    def _try_once_for_class(
        self, workload: Workload, queue: ClusterQueue | None, bucket: Bucket
    ) -> Transaction | _Refusal:
        needs_reason = not workload.did_not_fit
        key = _equivalence_class(workload.spec), seniority(self._transaction.fleet, workload, queue), needs_reason
        outcome = self._refusals.get(key) or _try(self._transaction, workload, queue, bucket, needs_reason=needs_reason)
        if isinstance(outcome, _Refusal):
            self._refusals[key] = outcome
        return outcome

    def _refuse(self, workload: Workload, refusal: _Refusal) -> bool:
        """Log why the workload waits, and stop its victims. Return whether any of them was still running."""
        blocked, position = refusal.blocked, workload.position
        if blocked and _is_news(workload, blocked, refusal):
            event = WorkloadBlocked(
                workload.spec.key, blocked.waiting_for, blocked.reason, bool(refusal.victims), refusal.is_held
            )
            position = self._transaction.emit(event, cause=position)
        running = [victim for victim in refusal.victims if victim.state is not WorkloadState.STOPPING]
        for victim in running:
            why = f"preempted by {workload.spec.name}"
            stop(self._transaction, victim.spec.key, "requeued", "preemption", why, position)
        return bool(running)

    def _set_aside(self, workload: Workload, bucket: Bucket, least_chips: int | None, *, is_held: bool) -> None:
        progress = self._progress.setdefault(bucket.name, _Progress(self._transaction.fleet.position))
        progress.count += 1
        progress.least_chips.add(least_chips)
        name, queue = workload.spec.name, self._queues.get(bucket.queue or "")
        if queue and workload.has_preempted:
            reason = f"{name} is ahead of it, and waits for what it has preempted."
            self._holds.append(_Hold(queue, reason, covers_cohort=True))
        elif queue and queue.strict and not is_held:
            reason = f"{name} is ahead of it in {queue.name}, which is StrictFIFO."
            self._holds.append(_Hold(queue, reason, covers_cohort=False))

    def _log_progress(self) -> None:
        """Log the failures that nothing later in the cycle has put in doubt, so that no process repeats them."""
        fleet, tried = self._transaction.fleet, list[Tried]()
        backlog = fleet.cluster.backlog
        for name, progress in self._progress.items():
            bucket = backlog.buckets[name]
            if progress.count > still_blocked(fleet, bucket) and not backlog.has_changed(
                (CONFIGURATION, *bucket.scopes), progress.since
            ):
                least = min((chips for chips in progress.least_chips if chips is not None), default=None)
                tried.append(Tried(name, progress.count, least))
        if tried:
            head = fleet.cluster.workloads[backlog.buckets[tried[0].bucket].entries[0].key]
            self._transaction.emit(WorkloadsTried(tuple(tried), RULES_VERSION), cause=head.position)


def _try(
    transaction: Transaction, workload: Workload, queue: ClusterQueue | None, bucket: Bucket, *, needs_reason: bool
) -> Transaction | _Refusal:
    fleet = transaction.fleet
    transaction.steps.taken += STEPS_PER_TRY
    # The workload's queue may have been changed or deleted since the workload was applied.
    if problems := problems_of(fleet, workload.spec):
        return _Refusal(Blocked("queue", problems[0].message), is_held=True)
    preemption = Preemption(transaction, workload, queue)
    least_chips = needed_chips(fleet, workload.spec, queue) - preemption.most_chips()
    is_short = lacks_chips(fleet.hardware, bucket.hardware, least_chips)
    if is_short and not needs_reason:
        return _Refusal(None, least_chips)
    outcome = try_to_admit(transaction, workload, queue)
    if isinstance(outcome, Transaction):
        return outcome
    if is_short:
        return _Refusal(outcome, least_chips)
    if outcome.waiting_for == "quota" and not preemption.could_free_quota():
        return _Refusal(outcome)
    if victims := preemption.choose_victims(bucket.hardware):
        names = listed([each.spec.name for each in victims])
        outcome = Blocked("queue", f"it has preempted {names}, which must stop first.")
    return _Refusal(outcome, 0, tuple(victims))


def _is_news(workload: Workload, blocked: Blocked, refusal: _Refusal) -> bool:
    """Say whether the workload waits for something other than what the log says."""
    logged = workload.waiting_for, workload.is_held, workload.has_preempted
    if logged != (blocked.waiting_for, refusal.is_held, bool(refusal.victims)):
        return True
    # These reasons name the hold or the victims. The others have counts, which `present_obstacle` works out anew.
    return not workload.did_not_fit and blocked.reason != workload.reason


def _equivalence_class(spec: WorkloadSpec) -> bytes:
    """Workloads that differ only in name fail alike."""
    return msgspec.json.encode(replace(spec, name=""))
