"""The workloads' controller as a reference: it remembers nothing, trusts no total, and looks at every workload."""

from slicewright.domain.controllers.kubernetes import controller
from slicewright.domain.controllers.kubernetes.checks import problems_of
from slicewright.domain.controllers.kubernetes.placing import try_to_admit
from slicewright.domain.controllers.kubernetes.preemption import _borrows, _candidates, _contested
from slicewright.domain.controllers.kubernetes.slice_objects import reconcile_slice_objects
from slicewright.domain.controllers.kubernetes.stopping import as_if_gone, finish_stopping, stop
from slicewright.domain.core.text import listed
from slicewright.domain.model.kubernetes.events import WorkloadBlocked
from slicewright.domain.scheduling.flavors import Blocked, Choice, choose_flavors
from slicewright.domain.scheduling.quota import usage_of


def reconcile_exhaustively(transaction):
    reconcile_slice_objects(transaction)
    _look_at_all_admitted(transaction)
    position = transaction.fleet.position
    while not _cycle(transaction):
        pass
    if transaction.fleet.position != position:
        _look_at_all_admitted(transaction)


def _look_at_all_admitted(transaction):
    for workload in list(transaction.fleet.cluster.workloads.values()):
        if workload.state == "STOPPING":
            finish_stopping(transaction, workload.spec.key)
        elif workload.admission:
            controller._reconcile_workload(transaction, workload, workload.admission)


def _pending(fleet):
    return [each for each in fleet.cluster.workloads.values() if each.state == "PENDING"]


def _cycle(transaction):
    queues, waiting, holds = transaction.fleet.cluster.queues, {}, []

    def rank(each):
        return not each.has_preempted, -queues.priority_of(each.spec), each.submitted_position

    def order(name):
        head = waiting[name][0]
        choice = name and choose_flavors(transaction.fleet, head.spec, queues.cluster_queues[name])
        return not head.has_preempted, isinstance(choice, Choice) and choice.borrows, rank(head)

    for workload in sorted(_pending(transaction.fleet), key=rank):
        queue = queues.cluster_queue_of(workload.spec)
        waiting.setdefault(queue and queue.name, []).append(workload)
    while names := [name for name in waiting if waiting[name]]:
        workload = waiting[min(names, key=order)].pop(0)
        name, queue = workload.spec.name, queues.cluster_queue_of(workload.spec)
        hold = next((reason for covers, reason in holds if queue and covers(queue)), None)
        obstacle = hold or next((each.message for each in problems_of(transaction.fleet, workload.spec)), None)
        outcome = Blocked("queue", obstacle) if obstacle else try_to_admit(transaction, workload, queue)
        if not isinstance(outcome, Blocked):
            transaction.adopt(outcome)
            continue
        victims = _victims(transaction, workload, queue) if queue and not obstacle else []
        if victims:
            preempted = listed([each.spec.name for each in victims])
            outcome = Blocked("queue", f"it has preempted {preempted}, which must stop first.")
            holds.append((queue.shares_with, f"{name} is ahead of it, and waits for what it has preempted."))
        elif queue and queue.strict and not hold:
            holds.append((queue.__eq__, f"{name} is ahead of it in {queue.name}, which is StrictFIFO."))
        if outcome != Blocked(workload.waiting_for, workload.reason):
            blocked = WorkloadBlocked(
                workload.spec.key, outcome.waiting_for, outcome.reason, bool(victims), bool(obstacle)
            )
            transaction.emit(blocked, cause=workload.position)
        if running := [victim for victim in victims if victim.state != "STOPPING"]:
            for victim in running:
                stop(transaction, victim.spec.key, "requeued", "preemption", f"preempted by {name}")
            return False
    return True


def _victims(transaction, workload, queue):
    fleet = transaction.fleet
    contested = _contested(fleet, workload, queue)
    candidates = _candidates(fleet, workload, queue, contested)
    own = [each for each in candidates if each.admission.cluster_queue == queue.name]
    waiting = filter(None, (fleet.cluster.queues.cluster_queue_of(each.spec) for each in _pending(fleet)))
    may_borrow = not any(each != queue and queue.shares_with(each) and each.reclaims != "Never" for each in waiting)

    def without(gone):
        return as_if_gone(transaction, [each.spec.key for each in gone])

    def fits(gone, borrow):
        return not isinstance(try_to_admit(without(gone), workload, queue, borrow=borrow), Blocked)

    for pool, borrow in [(candidates, False)] * (own != candidates) + [(own, may_borrow)]:
        victims = []
        for each in pool if pool and fits(pool, borrow) else ():
            usage = usage_of(without(victims).fleet)
            if each.state == "STOPPING" or each in own or _borrows(fleet, each, contested, usage):
                victims.append(each)
                if fits(victims, borrow):
                    for spared in reversed(victims[:-1]):
                        rest = [other for other in victims if other is not spared]
                        victims = rest if fits(rest, borrow) else victims
                    return victims
    return []
