"""Giving waiters their turn."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from ..fleet import Draft, Fleet
from ..hardware.placement import Placement
from ..hardware.shortage import Cause, Shortage
from ..slices import events, moves
from ..slices.index import lane_of
from ..slices.spec import Operation
from .line import Claims, Need, Waiter, find_place, waiter_of, waiters


class Wait(NamedTuple):
    cause: Cause
    reason: str


def admit_waiters(draft: Draft) -> None:
    if draft.line_served_at == draft.fleet.line_changed_at:
        return
    # An abandoned reconfiguration rejoins the line as a repair, at its head, so the pass starts over.
    while not _one_pass(draft):
        pass
    if marked := [name for name in draft.fleet.index.unsettled if draft.slice(name).blocked]:
        waiting = {waiter.slice.name for waiter in waiters(draft.fleet)}
        for name in sorted(set(marked) - waiting):
            draft.emit(events.SliceUnblocked(name))
    draft.line_served_at = draft.fleet.line_changed_at


def waiting_reasons(fleet: Fleet) -> dict[str, Wait]:
    """Why each waiter waits, with today's numbers. The log has a reason only from when it was last written."""
    by_lane: dict[str, Shortage] = {}
    claims, waits = Claims(), dict[str, Wait]()
    for waiter in waiters(fleet, whole_lanes=True):
        lane = lane_of(waiter.slice) or waiter.slice.name
        found = by_lane.get(lane) or find_place(fleet.hardware, waiter, claims)
        if isinstance(found, Shortage):
            claims.add(fleet.hardware, waiter)
            by_lane[lane] = found
            waits[waiter.slice.name] = Wait(found.cause, waiter.reason(found))
    return waits


def _one_pass(draft: Draft) -> bool:
    """Return whether it reached the end of the line."""
    told_of: set[str] = set()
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
        else:
            # A new cause is logged only for the head of a queue. For all of it, each release would flood the log.
            is_request, accelerator = waiter.rank.need is Need.REQUEST, slice_.spec.shape.accelerator
            if not (slice_.blocked and is_request and accelerator in told_of) and slice_.blocked is not found.cause:
                draft.emit(events.SliceBlocked(name, found.cause, waiter.reason(found)), cause=cause)
            if is_request:
                told_of.add(accelerator)
    return True


def _turns(current: Callable[[], Fleet]) -> Iterator[tuple[Waiter, Placement | Shortage]]:
    """Each waiter that may have a place, in order, in the fleet as the earlier turns have left it."""
    claims = Claims()
    hopeless: dict[object, Shortage] = {}
    line = waiters(current())
    while line:
        waiter = heappop(line)
        hardware, spec, lane = current().hardware, waiter.slice.spec, lane_of(waiter.slice)
        shape, is_request = waiter.slice.wanted_shape, waiter.rank.need is Need.REQUEST
        found = hopeless.get((shape, spec.blocks)) if is_request else None
        found = found or find_place(hardware, waiter, claims)
        if isinstance(found, Shortage):
            claims.add(hardware, waiter)
            if is_request:
                hopeless[shape, spec.blocks] = found  # Many new requests of one shape cost one search.
        yield waiter, found
        if isinstance(found, Placement) and (rest := current().index.lanes.get(lane or "")):
            heappush(line, waiter_of(current().slices[rest[0][2]]))
