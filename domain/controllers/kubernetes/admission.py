"""The scheduling cycle for workloads: take each queue's head, order the heads, and admit, preempt or set aside."""

from typing import NamedTuple

from ...core.text import listed
from ...model.kubernetes.events import WorkloadBlocked
from ...model.kubernetes.queues import ClusterQueue
from ...model.kubernetes.state import Workload, WorkloadState
from ...model.transaction import Transaction
from ...scheduling.flavors import Blocked, Choice, choose_flavors
from .checks import problems_of
from .placing import try_to_admit
from .preemption import choose_victims
from .stopping import stop

MAX_CYCLES = 100
"""A preemption ends a cycle and starts another. After this many cycles, the rest waits for the next decision."""


class _Hold(NamedTuple):
    """A workload that could not be admitted may keep those behind it waiting for the rest of the cycle."""

    queue: ClusterQueue
    reason: str
    covers_cohort: bool

    def applies_to(self, other: ClusterQueue) -> bool:
        return self.queue.shares_with(other) if self.covers_cohort else self.queue is other


def admit_workloads(transaction: Transaction) -> None:
    for _ in range(MAX_CYCLES):
        if _cycle(transaction):
            return


def _cycle(transaction: Transaction) -> bool:
    """Return whether the cycle reached every pending workload."""
    queues = transaction.fleet.cluster.queues
    pending = [each for each in transaction.fleet.cluster.workloads.values() if each.state is WorkloadState.PENDING]
    waiting: dict[str | None, list[Workload]] = {}
    for workload in sorted(
        pending, key=lambda each: (not each.has_preempted, -queues.priority_of(each.spec), each.submitted_position)
    ):
        queue = queues.cluster_queue_of(workload.spec)
        waiting.setdefault(queue.name if queue else None, []).append(workload)
    holds: list[_Hold] = []

    def order(name: str | None) -> tuple[bool, bool, int, int]:
        head = waiting[name][0]
        choice = (
            choose_flavors(transaction.fleet, head.spec, queues.cluster_queues[name])
            if name and len(waiting) > 1
            else None
        )
        borrows = isinstance(choice, Choice) and choice.borrows
        # A preemptor goes first, or its victim could be admitted again, and evicted again, for ever.
        return not head.has_preempted, borrows, -queues.priority_of(head.spec), head.submitted_position

    while waiting:
        name = min(waiting, key=order)
        workload, queue = waiting[name].pop(0), queues.cluster_queues[name] if name else None
        if not waiting[name]:
            del waiting[name]
        hold = next((each.reason for each in holds if queue and each.applies_to(queue)), None)
        # The workload's queue may have been changed or deleted since the workload was applied.
        obstacle = hold or next((problem.message for problem in problems_of(transaction.fleet, workload.spec)), None)
        outcome = Blocked("queue", obstacle) if obstacle else try_to_admit(transaction, workload, queue)
        if isinstance(outcome, Transaction):
            transaction.adopt(outcome)
            continue
        victims = choose_victims(transaction, workload, queue) if queue and not obstacle else []
        if queue and victims:
            outcome = Blocked(
                "queue", f"it has preempted {listed([each.spec.name for each in victims])}, which must stop first."
            )
            holds.append(
                _Hold(
                    queue,
                    f"{workload.spec.name} is ahead of it, and waits for what it has preempted.",
                    covers_cohort=True,
                )
            )
        elif queue and queue.strict and not hold:
            holds.append(
                _Hold(
                    queue,
                    f"{workload.spec.name} is ahead of it in {queue.name}, which is StrictFIFO.",
                    covers_cohort=False,
                )
            )
        position = workload.position
        if (outcome.waiting_for, outcome.reason) != (workload.waiting_for, workload.reason):
            position = transaction.emit(
                WorkloadBlocked(workload.spec.key, outcome.waiting_for, outcome.reason, bool(victims)), cause=position
            )
        if running := [victim for victim in victims if victim.state is not WorkloadState.STOPPING]:
            for victim in running:
                stop(
                    transaction,
                    victim.spec.key,
                    "requeued",
                    "preemption",
                    f"preempted by {workload.spec.name}",
                    position,
                )
            return False
    return True
