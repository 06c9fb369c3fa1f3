"""Taking a workload off its hardware."""

from ...model.fleet import Fleet
from ...model.kubernetes.events import Fate, WorkloadStopped, WorkloadStopping
from ...model.kubernetes.state import Workload, WorkloadState
from ...model.transaction import Transaction
from ..slices import transitions


def stop(transaction: Transaction, key: str, fate: Fate, category: str, reason: str, cause: int | None = None) -> None:
    """Begin to stop a workload, which keeps its quota until the fabric has let go of its slices.

    `category` is one word for why it stops, such as `preemption`. `cause` is the position of the event that led to
    this.
    """
    position = transaction.emit(
        WorkloadStopping(key, fate, category, reason),
        cause=cause or transaction.fleet.cluster.workloads[key].position,
    )
    for name in own_slices(transaction, key):
        transitions.delete_once(transaction, name, position)
    finish_stopping(transaction, key)


def finish_stopping(transaction: Transaction, key: str) -> None:
    for slice_ in map(transaction.slice, own_slices(transaction, key)):
        if not slice_.change and not slice_.quarantined:  # A restored log has lost the deletion's progress.
            transitions.delete_once(transaction, slice_.name, slice_.position)
    if not own_slices(transaction, key):
        transaction.emit(WorkloadStopped(key), cause=transaction.fleet.cluster.workloads[key].position)


def restart_dispossessed(transaction: Transaction) -> list[str]:
    """Requeue the workloads whose slices release 0.1.0 let a group of the same name overwrite. Return their keys."""
    dispossessed: list[str] = []
    for key, workload in list(transaction.fleet.cluster.workloads.items()):
        slices = filter(None, map(transaction.fleet.slices.get, workload.slice_names))
        taken = next((slice_ for slice_ in slices if slice_.spec.owner_of_kind("group")), None)
        if taken and workload.state is not WorkloadState.STOPPING:
            why = f"its slice {taken.name} was overwritten by one of the {taken.spec.owner}"
            stop(transaction, key, "requeued", "slice-lost", why, taken.created_position)
            dispossessed.append(key)
    return dispossessed


def is_quarantined(fleet: Fleet, workload: Workload) -> bool:
    """Nothing but a user stops a workload whose slice is quarantined, since the VMs there may be at work."""
    return any(each.is_held_by_quarantine for each in filter(None, map(fleet.slices.get, workload.slice_names)))


def as_if_gone(transaction: Transaction, keys: list[str]) -> Transaction:
    """Return a fork in which these workloads have stopped already. The fork is for trials, and is never committed."""
    trial = transaction.fork()
    for key in keys:
        stop(trial, key, "finished", "", "")
        if slices := own_slices(trial, key):
            for name in slices:
                transitions.release(trial, name)
            finish_stopping(trial, key)
    return trial


def own_slices(transaction: Transaction, key: str) -> list[str]:
    slices = filter(None, map(transaction.fleet.slices.get, transaction.fleet.cluster.workloads[key].slice_names))
    return [slice_.name for slice_ in slices if slice_.spec.owner and slice_.spec.owner.path == key]
