"""The scheduling cycle: one walk along the queue, which finds each slice a place or the reason why it has none."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from ..hardware.placement import Placement
from ..model.fleet import Fleet
from ..model.slices.index import lane_of
from ..model.slices.state import Slice
from ..model.waiting import Cause
from .queue import Claims, Need, Waiter, find_place, waiter_of, waiters
from .unschedulable import Shortage


class Wait(NamedTuple):
    cause: Cause
    reason: str


def waiting_reasons(fleet: Fleet) -> dict[str, Wait]:
    """Why each waiter waits, with today's numbers. The log has a reason only from when it was last written.

    This cannot use `scheduling_cycle`, which skips all but the first of an equivalence class, and which answers for
    a large shape with the reason of a smaller one.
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


def scheduling_cycle(current: Callable[[], Fleet]) -> Iterator[tuple[Waiter, Placement | Shortage]]:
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
