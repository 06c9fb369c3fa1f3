"""The one ordering that hands out hardware: repairs, then moves, then requests by priority and age."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ..hardware.blocks import Blocks
from ..hardware.grid import Chips, union
from ..hardware.placement import Placement
from ..hardware.shapes import Shape
from ..model.fleet import Fleet
from ..model.inventory.state import Hardware, Outage
from ..model.slices.spec import Operation
from ..model.slices.state import Phase, Slice
from .allocator import place
from .free_capacity import Room, Seeker
from .unschedulable import Shortage, could_ever_fit


class Need(IntEnum):
    REPAIR = 0
    MOVE = 1
    """It holds hardware and must leave some of it: a drain, or a change whose first place failed."""
    REQUEST = 2


class Rank(NamedTuple):
    need: Need
    negated_priority: int
    since_position: int
    created_position: int
    """No two slices share one, so waiters sort by their ranks alone."""


class Waiter(NamedTuple):
    rank: Rank
    slice: Slice
    leaving: Outage | None = None
    """The drain or maintenance that an active slice has to get off."""

    def reason(self, shortage: Shortage) -> str:
        if self.rank.need is Need.REQUEST:
            return f"queued {shortage}"  # What else would fit is kept for this very waiter.
        purpose = f" to move off {self.leaving.part.id}" if self.leaving else ""
        way_out = (
            f" It could shrink to {shortage.fitting[0]}." if shortage.fitting and not self.slice.spec.owner else ""
        )
        return f"waiting for spare capacity{purpose} {shortage}{way_out}"


def waiters(fleet: Fleet, *, whole_lanes: bool = False) -> list[Waiter]:
    """In order. Of queued requests that want the same, only the first, unless `whole_lanes`."""
    hardware = fleet.hardware
    leaving = {
        name: outage
        for outage in hardware.withdrawals()
        for name in hardware.ledger.holders_of(outage.part.unit, outage.part.chips)
    }
    queued = [name for lane in fleet.index.lanes.values() for _, _, name in (lane if whole_lanes else lane[:1])]
    found: list[Waiter] = []
    for name in {*fleet.index.unsettled, *queued, *leaving}:
        slice_ = fleet.slices[name]
        if slice_.phase is Phase.WAITING and slice_.change:
            found.append(waiter_of(slice_))
        elif name in leaving and slice_.is_active and not slice_.spec.is_fixed:
            outage = leaving[name]
            rank = Rank(Need.MOVE, -slice_.spec.priority, outage.position, slice_.created_position)
            found.append(Waiter(rank, slice_, outage))
    return sorted(found)


def waiter_of(slice_: Slice) -> Waiter:
    assert slice_.change
    need = Need.REPAIR if slice_.change.operation is Operation.REPAIR else Need.MOVE if slice_.held else Need.REQUEST
    return Waiter(Rank(need, -slice_.spec.priority, slice_.change.position, slice_.created_position), slice_)


class Claims:
    """What is kept for those who could not be placed, so that small requests do not starve them.

    Every blocked repair or move claims one pod, and so does the first blocked request for each accelerator (or
    static pool), unless it is best-effort.
    Repairs may pass one another, since any that can run again should; so may moves.
    """

    def __init__(self) -> None:
        self._claims: list[tuple[Waiter, Chips]] = []
        self._with_a_request: set[tuple[str, Blocks | None]] = set()

    def add(self, hardware: Hardware, waiter: Waiter) -> None:
        spec, need = waiter.slice.spec, waiter.rank.need
        if need is Need.REQUEST and spec.best_effort:
            return
        if (spec.shape.accelerator, spec.blocks) in self._with_a_request:
            return
        if could_ever_fit(hardware, seeker := _seeker(waiter)):
            self._claims.append((waiter, _useful_chips(hardware, seeker)))
            if need is Need.REQUEST:
                self._with_a_request.add((spec.shape.accelerator, spec.blocks))

    def limit(self, need: Need, seeker: Seeker) -> tuple[Seeker, list[str]]:
        """The seeker as these claims bind it, and who made them."""
        if not (ahead := self._binding(need, seeker.shape, seeker.blocks)):
            return seeker, []
        claimed = union(*(chips for _, chips in ahead))
        return seeker._replace(claimed=claimed), [waiter.slice.name for waiter, _ in ahead]

    def count_fitting(self, hardware: Hardware, shape: Shape) -> int:
        """How many slices of this shape new requests could have at once."""
        room = Room(hardware, self.limit(Need.REQUEST, Seeker(shape))[0])
        return sum(room.count_in(pod) for pod in room.pods)

    def _binding(self, need: Need, shape: Shape, blocks: Blocks | None) -> list[tuple[Waiter, Chips]]:
        return [
            (waiter, chips)
            for waiter, chips in self._claims
            if (waiter.rank.need < need or need is Need.REQUEST)
            and waiter.slice.spec.shape.accelerator == shape.accelerator
            and waiter.slice.spec.blocks == blocks
        ]


def find_place(hardware: Hardware, waiter: Waiter, claims: Claims) -> Placement | Shortage:
    seeker, ahead = claims.limit(waiter.rank.need, _seeker(waiter))
    return _search(hardware, seeker, waiter.slice.placement, ahead, must_leave=waiter.leaving is not None)


def claims_ahead(fleet: Fleet, priority: int, but: str = "", blocks: Blocks | None = None) -> Claims:
    """The claims that a request made now would meet, in a fleet whose waiters have all had their turn."""
    rank = Rank(Need.REQUEST, -priority, fleet.position + 1, 0)
    claims = Claims()
    for waiter in waiters(fleet):
        if waiter.rank < rank and waiter.slice.name != but and waiter.slice.spec.blocks == blocks:
            claims.add(fleet.hardware, waiter)
    return claims


def find_place_for_request(
    fleet: Fleet,
    shape: Shape,
    priority: int,
    changing: Slice | None = None,
    pods: tuple[str, ...] | None = None,
    blocks: Blocks | None = None,
) -> Placement | Shortage:
    seeker = Seeker(shape, changing.name, changing.held) if changing else Seeker(shape, pods=pods, blocks=blocks)
    seeker, ahead = claims_ahead(fleet, priority, but=seeker.name, blocks=blocks).limit(Need.REQUEST, seeker)
    return _search(fleet.hardware, seeker, changing.placement if changing else None, ahead, must_leave=False)


def _seeker(waiter: Waiter) -> Seeker:
    slice_ = waiter.slice
    is_forced = slice_.operation in (Operation.REPAIR, None)
    # With fixed wiring a repair takes a whole other block, which may as well be in another pod.
    swapping_cubes = is_forced and slice_.wanted_shape.is_super_slice and not slice_.spec.blocks
    return Seeker(
        shape=slice_.wanted_shape,
        name=slice_.name,
        held=slice_.held,
        pods=(slice_.placement.pod,) if swapping_cubes and slice_.placement else None,
        avoided=slice_.change.suspects if slice_.change else {},
        may_take_spares=is_forced,
        blocks=slice_.spec.blocks,
    )


def _search(
    hardware: Hardware, seeker: Seeker, previous: Placement | None, ahead: list[str], *, must_leave: bool
) -> Placement | Shortage:
    def compromises() -> Iterator[Seeker]:
        yield seeker
        # To run on a drained cube, or to try a suspect one again, is better than not to run.
        if seeker.held and not must_leave:
            yield seeker._replace(stays_on_withdrawn=True)
        if seeker.avoided:
            yield seeker._replace(stays_on_withdrawn=True, avoided={})

    tried = seeker
    for tried in compromises():
        if placement := place(Room(hardware, tried), previous):
            return placement
    return Shortage(hardware, tried, ahead)


def _useful_chips(hardware: Hardware, seeker: Seeker) -> Chips:
    """In the pod that is closest to having room, every healthy box of the seeker's size, in use or not.

    If those are too few, it waits for broken ones to come back, so it claims them too. With fixed wiring, only one
    block is of use to it.
    """
    seeker = seeker._replace(avoided={}, may_take_spares=True)
    shape, whole = seeker.shape, seeker.shape.model.grid.whole
    emptied = Room(hardware, seeker, taken=False)
    if seeker.blocks and shape.is_super_slice:
        blocks = [block for pod in emptied.pods for block in seeker.blocks.in_pod(pod, shape.unit_count)]
        return dict.fromkeys(
            max(list(filter(emptied.are_pristine, blocks)) or blocks, key=Room(hardware, seeker).open_chips_among),
            whole,
        )
    pod, *others = (pod for pod in emptied.pods if pod.chips >= shape.chips and emptied.units_in(pod))
    if others:
        now = Room(hardware, seeker)
        pod = max(pod, *others, key=lambda pod: (emptied.count_in(pod) > 0, now.open_chip_count(pod)))
    if shape.is_super_slice:
        healthy = emptied.whole_units(pod)
        return dict.fromkeys(healthy if len(healthy) >= shape.unit_count else pod.units, whole)
    useful = {
        unit: mask
        for unit in emptied.units_in(pod)
        if (mask := whole if emptied.is_pristine(unit) else sum(box.mask for box in emptied.open_boxes(unit)))
    }
    return useful or dict.fromkeys(emptied.units_in(pod), whole)
