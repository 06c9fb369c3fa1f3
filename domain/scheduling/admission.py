"""Giving waiters their turn."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from ..fleet import Draft, Fleet
from ..hardware.placement import Placement
from ..hardware.shortage import Cause, Shortage
from ..slices import events, moves
from ..slices.index import lane_of
from ..slices.spec import Operation
from ..slices.state import Slice
from .line import Claims, Need, Waiter, find_place, waiter_of, waiters


class Wait(NamedTuple):
    cause: Cause
    reason: str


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


def waiting_reasons(fleet: Fleet) -> dict[str, Wait]:
    """Why each waiter waits, with today's numbers. The log has a reason only from when it was last written.

    `_turns` will not do: it skips all but the first of a lane, and answers for a large shape with a smaller one's lack.
    """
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
    has_passed_any = False
    for waiter, found in _turns(lambda: draft.fleet):
        slice_, name = waiter.slice, waiter.slice.name
        cause = waiter.leaving.position if waiter.leaving else None
        if isinstance(found, Placement):
            if waiter.leaving:
                draft.emit(events.RepairStarted(name, f"moving off {waiter.leaving.part.id}"), cause=cause)
            moves.assign(draft, name, found)
            if has_passed_any and waiter.rank.need is not Need.REQUEST:
                return False  # It took no notice of their claims, so another pod may now suit them better.
        elif waiter.rank.need is Need.MOVE and not waiter.leaving:
            if slice_.operation is Operation.CREATE and slice_.spec.queue:
                moves.tear_down(draft, name)  # It waits empty-handed, as any queued request does.
            else:
                moves.abandon(draft, name, found.as_error(name))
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


def _turns(current: Callable[[], Fleet]) -> Iterator[tuple[Waiter, Placement | Shortage]]:
    """Each waiter that may have a place, in order, in the fleet as the earlier turns have left it."""
    claims = Claims()
    hopeless: dict[object, tuple[int, Shortage]] = {}
    line = waiters(current())
    while line:
        waiter = heappop(line)
        hardware, slice_ = current().hardware, waiter.slice
        is_request, chips, family = waiter.rank.need is Need.REQUEST, slice_.wanted_shape.chips, _family(slice_)
        least_chips, shortage = hopeless.get(family, (inf, None)) if is_request else (inf, None)
        if shortage and chips >= least_chips and (slice_.blocked or shortage.seeker.shape == slice_.wanted_shape):
            found = shortage
        else:
            found = find_place(hardware, waiter, claims)
        if isinstance(found, Shortage):
            claims.add(hardware, waiter)
            if is_request and chips < least_chips:
                hopeless[family] = chips, found
        yield waiter, found
        if isinstance(found, Placement) and (rest := current().index.lanes.get(lane_of(slice_) or "")):
            heappush(line, waiter_of(current().slices[rest[0][2]]))


def _family(slice_: Slice) -> object:
    """Within a family, where a shape has no room no larger one has. Blocks of unlike sizes do not nest."""
    shape, blocks = slice_.wanted_shape, slice_.spec.blocks
    return shape.accelerator, shape.chips_per_vm, blocks, blocks and shape.unit_count
