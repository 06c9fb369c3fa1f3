"""The few moves that every decider about slices is made of."""

from ...core.errors import Failure, OperationFailed, SlicewrightError
from ...hardware.placement import Placement
from ...model.slices import events
from ...model.slices.spec import Operation, RepairPolicy
from ...model.transaction import Draft

MAX_SETBACKS = 3
"""How many places a change tries before it gives up."""


def assign(draft: Draft, name: str, placement: Placement) -> None:
    draft.emit(events.SlicePlaced(name, draft.next_generation, placement))


def delete_once(draft: Draft, name: str, cause: int) -> None:
    """For the owner of a slice. One that is gone, or is being deleted, is left alone."""
    slice_ = draft.fleet.slices.get(name)
    if slice_ is not None and slice_.operation is not Operation.DELETE:
        draft.emit(events.DeletionRequested(name), cause=cause)
        tear_down(draft, name)


def tear_down(draft: Draft, name: str) -> None:
    draft.emit(events.TeardownStarted(name, draft.next_generation))
    if not draft.slice(name).held:
        release(draft, name)


def release(draft: Draft, name: str) -> None:
    draft.emit(events.HardwareReleased(name))
    if draft.slice(name).operation is Operation.DELETE:
        draft.emit(events.SliceDeleted(name))


def reform_if_wanted(draft: Draft, name: str) -> None:
    """Follow the start of a repair. A swap needs nothing here: the slice simply waits for a place."""
    slice_ = draft.slice(name)
    if slice_.spec.repair is RepairPolicy.REFORM and slice_.held:
        tear_down(draft, name)


def abandon(draft: Draft, name: str, error: SlicewrightError) -> None:
    draft.emit(events.ChangeAbandoned(name, Failure.of(error)))
    if draft.slice(name).formed is None:  # There is nothing to go back to.
        tear_down(draft, name)


def fail(draft: Draft, name: str, reason: str, *, preempted: bool = False, cause: int | None = None) -> None:
    """A slice at rest keeps its hardware. One in mid-change has only fragments, which are cleared."""
    draft.emit(events.SliceFailed(name, reason, preempted), cause=cause)
    if draft.slice(name).change:
        tear_down(draft, name)


def give_up_if_exhausted(draft: Draft, name: str) -> None:
    slice_ = draft.slice(name)
    if slice_.spec.is_fixed and slice_.operation is Operation.CREATE:
        fail(draft, name, slice_.reason)
        return
    if slice_.change is None or slice_.change.setbacks < MAX_SETBACKS:
        return
    reason = f"{MAX_SETBACKS} attempts to form {slice_.change.shape} failed. In the last, {slice_.reason}"
    if slice_.operation is Operation.REPAIR:
        fail(draft, name, reason)
    else:
        abandon(draft, name, OperationFailed(f"{reason}."))
