"""Taking a workload off its hardware."""

from ...model.kubernetes.events import Fate, WorkloadStopped, WorkloadStopping
from ...model.transaction import Draft
from ..slices import transitions


def stop(draft: Draft, key: str, fate: Fate, cause: str, reason: str, because_of: int | None = None) -> None:
    """It keeps its quota until the fabric has let go of its slices."""
    position = draft.emit(
        WorkloadStopping(key, fate, cause, reason), cause=because_of or draft.fleet.cluster.workloads[key].position
    )
    for name in own_slices(draft, key):
        transitions.delete_once(draft, name, position)
    finish_stopping(draft, key)


def finish_stopping(draft: Draft, key: str) -> None:
    if not own_slices(draft, key):
        draft.emit(WorkloadStopped(key), cause=draft.fleet.cluster.workloads[key].position)


def as_if_gone(draft: Draft, keys: list[str]) -> Draft:
    """A fork in which these workloads have stopped already. It is for trying things, and is never committed."""
    trial = draft.fork()
    for key in keys:
        stop(trial, key, "finished", "", "")
        if slices := own_slices(trial, key):
            for name in slices:
                transitions.release(trial, name)
            finish_stopping(trial, key)
    return trial


def own_slices(draft: Draft, key: str) -> list[str]:
    slices = filter(None, map(draft.fleet.slices.get, draft.fleet.cluster.workloads[key].slice_names))
    return [slice_.name for slice_ in slices if slice_.spec.owner and slice_.spec.owner.path == key]
