"""Giving waiters their turn."""

from ...hardware.placement import Placement
from ...model.slices import events
from ...model.slices.spec import Operation
from ...model.transaction import Draft
from ...scheduling.cycle import scheduling_cycle
from ...scheduling.queue import Need, waiters
from . import transitions


def admit_waiters(draft: Draft) -> None:
    has_newcomer = not all(draft.slice(name).blocked for name in draft.fleet.index.unsettled)
    if draft.line_served_at == draft.fleet.line_changed_at and not has_newcomer:
        return
    while not _one_pass(draft):
        pass
    if marked := [name for name in draft.fleet.index.unsettled if draft.slice(name).blocked]:
        waiting = {waiter.slice.name for waiter in waiters(draft.fleet)}
        for name in sorted(set(marked) - waiting):
            draft.emit(events.SliceUnblocked(name))
    draft.line_served_at = draft.fleet.line_changed_at


def _one_pass(draft: Draft) -> bool:
    """Return whether it reached the end of the line."""
    told_of: set[str] = set()
    has_passed_any = False
    for waiter, found in scheduling_cycle(lambda: draft.fleet):
        slice_, name = waiter.slice, waiter.slice.name
        cause = waiter.leaving.position if waiter.leaving else None
        if isinstance(found, Placement):
            if waiter.leaving:
                draft.emit(events.RepairStarted(name, f"moving off {waiter.leaving.part.id}"), cause=cause)
            transitions.assign(draft, name, found)
            if has_passed_any and waiter.rank.need is not Need.REQUEST:
                return False  # It took no notice of their claims, so another pod may now suit them better.
        elif waiter.rank.need is Need.MOVE and not waiter.leaving:
            if slice_.operation is Operation.CREATE and slice_.spec.queue:
                transitions.tear_down(draft, name)  # It waits empty-handed, as any queued request does.
            else:
                transitions.abandon(draft, name, found.as_error(name))
            return False  # An abandoned reconfiguration rejoins the line as a repair, at its head.
        else:
            has_passed_any = True
            # A new cause is logged only for the head of a queue. For all of it, each release would flood the log.
            is_request, accelerator = waiter.rank.need is Need.REQUEST, slice_.spec.shape.accelerator
            if not (slice_.blocked and is_request and accelerator in told_of) and slice_.blocked is not found.cause:
                draft.emit(events.SliceBlocked(name, found.cause, waiter.reason(found)), cause=cause)
            if is_request:
                told_of.add(accelerator)
    return True
