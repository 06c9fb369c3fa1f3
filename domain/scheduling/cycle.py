"""The scheduling cycle: one walk along the queue, which finds each slice a place or the reason why it has none."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from ..hardware.placement import Placement
from ..model.fleet import Fleet
from ..model.slices.index import equivalence_class_of
from ..model.slices.state import Slice
from ..model.waiting import WaitingFor
from .queue import Claims, Need, PendingSlice, find_place, pending_slice_of, pending_slices
from .unschedulable import Unschedulable


class Wait(NamedTuple):
    waiting_for: WaitingFor
    reason: str


def waiting_reasons(fleet: Fleet) -> dict[str, Wait]:
    """Why each waiter waits, with today's numbers. The log has a reason only from when it was last written.

    This cannot use `scheduling_cycle`, which skips all but the first of an equivalence class, and which answers for
    a large shape with the reason of a smaller one.
    """
    by_class: dict[str, Unschedulable] = {}
    claims, waits = Claims(), dict[str, Wait]()
    for pending in pending_slices(fleet, whole_classes=True):
        equivalence_class = equivalence_class_of(pending.slice) or pending.slice.name
        found = by_class.get(equivalence_class) or find_place(fleet.hardware, pending, claims)
        if isinstance(found, Unschedulable):
            claims.add(fleet.hardware, pending)
            by_class[equivalence_class] = found
            waits[pending.slice.name] = Wait(found.waiting_for, pending.reason(found))
    return waits


def scheduling_cycle(current: Callable[[], Fleet]) -> Iterator[tuple[PendingSlice, Placement | Unschedulable]]:
    """Each waiter that may have a place, in order, in the fleet as the earlier turns have left it."""
    claims = Claims()
    hopeless: dict[object, tuple[int, Unschedulable]] = {}
    queue = pending_slices(current())
    while queue:
        pending = heappop(queue)
        hardware, slice_ = current().hardware, pending.slice
        is_request, chips, family = pending.rank.need is Need.REQUEST, slice_.wanted_shape.chips, _family(slice_)
        least_chips, unschedulable = hopeless.get(family, (inf, None)) if is_request else (inf, None)
        if (
            unschedulable
            and chips >= least_chips
            and (slice_.blocked or unschedulable.request.shape == slice_.wanted_shape)
        ):
            found = unschedulable
        else:
            found = find_place(hardware, pending, claims)
        if isinstance(found, Unschedulable):
            claims.add(hardware, pending)
            if is_request and chips < least_chips:
                hopeless[family] = chips, found
        yield pending, found
        if isinstance(found, Placement) and (rest := current().index.queued.get(equivalence_class_of(slice_) or "")):
            heappush(queue, pending_slice_of(current().slices[rest[0][2]]))


def _family(slice_: Slice) -> object:
    """Within a family, where a shape has no room no larger one has. Blocks of unlike sizes do not nest."""
    shape, blocks = slice_.wanted_shape, slice_.spec.blocks
    return shape.accelerator, shape.chips_per_vm, blocks, blocks and shape.unit_count
