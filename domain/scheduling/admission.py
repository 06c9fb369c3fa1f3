"""Giving waiters their turn."""

from collections.abc import Callable, Iterator

from ..fleet import Draft, Fleet
from ..hardware.placement import Placement
from ..hardware.shapes import Shape
from ..hardware.shortage import Shortage
from ..slices import events, moves
from ..slices.spec import Operation
from .line import Claims, Need, Waiter, find_place, waiters


def admit_waiters(draft: Draft) -> None:
    # An abandoned reconfiguration rejoins the line as a repair, at its head, so the pass starts over.
    while not _one_pass(draft):
        pass
    waiting = {waiter.slice.name for waiter in waiters(draft.fleet)}
    for slice_ in [each for each in draft.fleet.slices.values() if each.blocked and each.name not in waiting]:
        draft.emit(events.SliceUnblocked(slice_.name))


def waiting_reasons(fleet: Fleet) -> dict[str, str]:
    """Why each waiter waits, with today's numbers. The log has a reason only from when its cause changed."""
    return {
        waiter.slice.name: waiter.reason(found)
        for waiter, found in _turns(lambda: fleet)
        if isinstance(found, Shortage)
    }


def _one_pass(draft: Draft) -> bool:
    """Return whether it reached the end of the line."""
    for waiter, found in _turns(lambda: draft.fleet):
        slice_, name = waiter.slice, waiter.slice.name
        cause = waiter.leaving.position if waiter.leaving else None
        if isinstance(found, Placement):
            if waiter.leaving:
                draft.emit(events.RepairStarted(name, f"moving off {waiter.leaving.part.id}"), cause=cause)
            moves.assign(draft, name, found)
        elif waiter.rank.need is Need.MOVE and not waiter.leaving:
            if slice_.operation is Operation.CREATE and slice_.spec.queue:
                moves.tear_down(draft, name)  # It waits empty-handed, as any queued request does.
            else:
                moves.abandon(draft, name, found.as_error(name))
            return False
        elif slice_.blocked is not found.cause:
            draft.emit(events.SliceBlocked(name, found.cause, waiter.reason(found)), cause=cause)
    return True


def _turns(current: Callable[[], Fleet]) -> Iterator[tuple[Waiter, Placement | Shortage]]:
    """Each waiter in order, with its place in the fleet as the earlier turns have left it."""
    claims = Claims()
    hopeless: dict[Shape, Shortage] = {}
    for waiter in waiters(current()):
        hardware, shape = current().hardware, waiter.slice.wanted_shape
        is_request = waiter.rank.need is Need.REQUEST
        found = (hopeless.get(shape) if is_request else None) or find_place(hardware, waiter, claims)
        if isinstance(found, Shortage):
            claims.add(hardware, waiter)
            if is_request:
                hopeless[shape] = found  # A long queue of one shape costs one search.
        yield waiter, found
