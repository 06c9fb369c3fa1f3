"""The one ordering that hands out hardware: repairs, then moves, then requests by priority and age."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from ..fleet import Fleet
from ..hardware.allocator import place
from ..hardware.grid import Chips, union
from ..hardware.placement import Placement
from ..hardware.room import Room, Seeker
from ..hardware.shapes import Shape
from ..hardware.shortage import Shortage, could_ever_fit, explain_shortage
from ..hardware.state import Hardware, Outage
from ..slices.spec import Operation
from ..slices.state import Phase, Slice


class Need(IntEnum):
    REPAIR = 0
    MOVE = 1
    """It holds hardware and must leave some of it: a drain, or a change whose first place failed."""
    REQUEST = 2


class Rank(NamedTuple):
    need: Need
    negated_priority: int
    since_position: int


@dataclass(frozen=True, slots=True)
class Waiter:
    slice: Slice
    rank: Rank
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


def waiters(fleet: Fleet) -> list[Waiter]:
    leaving = {
        name: outage
        for outage in fleet.hardware.withdrawals()
        for name in fleet.hardware.ledger.holders_of(outage.part.unit, outage.part.chips)
    }
    found: list[Waiter] = []
    for slice_ in fleet.slices.values():
        if slice_.phase is Phase.WAITING and slice_.change:
            need = Need.REPAIR if slice_.operation is Operation.REPAIR else Need.MOVE if slice_.held else Need.REQUEST
            found.append(Waiter(slice_, Rank(need, -slice_.spec.priority, slice_.change.position)))
        elif slice_.name in leaving and slice_.is_active and not slice_.spec.is_fixed:
            outage = leaving[slice_.name]
            found.append(Waiter(slice_, Rank(Need.MOVE, -slice_.spec.priority, outage.position), outage))
    return sorted(found, key=lambda waiter: (waiter.rank, waiter.slice.created_position))


class Claims:
    """What is kept for those who could not be placed, so that small requests do not starve them.

    Every blocked repair or move claims one pod, and so does the first blocked request for each accelerator.
    Repairs may pass one another, since any that can run again should; so may moves.
    """

    def __init__(self) -> None:
        self._claims: list[tuple[Waiter, Chips]] = []

    def add(self, hardware: Hardware, waiter: Waiter) -> None:
        seeker = _seeker(waiter)
        ahead = self._binding(waiter.rank.need, seeker.shape)
        if not any(other.rank.need is Need.REQUEST for other, _ in ahead) and could_ever_fit(hardware, seeker):
            self._claims.append((waiter, _useful_chips(hardware, seeker)))

    def limit(self, need: Need, seeker: Seeker) -> tuple[Seeker, list[str]]:
        """The seeker as these claims bind it, and who made them."""
        ahead = self._binding(need, seeker.shape)
        claimed = union(*(chips for _, chips in ahead))
        return replace(seeker, claimed=claimed), [waiter.slice.name for waiter, _ in ahead]

    def _binding(self, need: Need, shape: Shape) -> list[tuple[Waiter, Chips]]:
        return [
            (waiter, chips)
            for waiter, chips in self._claims
            if (waiter.rank.need < need or need is Need.REQUEST)
            and waiter.slice.spec.shape.accelerator == shape.accelerator
        ]


def find_place(hardware: Hardware, waiter: Waiter, claims: Claims) -> Placement | Shortage:
    seeker, ahead = claims.limit(waiter.rank.need, _seeker(waiter))
    return _search(hardware, seeker, waiter.slice.placement, ahead, must_leave=waiter.leaving is not None)


def claims_ahead(fleet: Fleet, priority: int, but: str = "") -> Claims:
    """The claims that a request made now would meet, in a fleet whose waiters have all had their turn."""
    rank = Rank(Need.REQUEST, -priority, fleet.position + 1)
    claims = Claims()
    for waiter in waiters(fleet):
        if waiter.rank < rank and waiter.slice.name != but:
            claims.add(fleet.hardware, waiter)
    return claims


def find_place_for_request(
    fleet: Fleet, shape: Shape, priority: int, changing: Slice | None = None, pods: tuple[str, ...] | None = None
) -> Placement | Shortage:
    seeker = Seeker(shape, changing.name, changing.held) if changing else Seeker(shape, pods=pods)
    seeker, ahead = claims_ahead(fleet, priority, but=seeker.name).limit(Need.REQUEST, seeker)
    return _search(fleet.hardware, seeker, changing.placement if changing else None, ahead, must_leave=False)


def _seeker(waiter: Waiter) -> Seeker:
    slice_ = waiter.slice
    swapping_cubes = slice_.operation in (Operation.REPAIR, None) and slice_.wanted_shape.is_super_slice
    return Seeker(
        shape=slice_.wanted_shape,
        name=slice_.name,
        held=slice_.held,
        pods=(slice_.placement.pod,) if swapping_cubes and slice_.placement else None,
        avoided=slice_.change.suspects if slice_.change else {},
    )


def _search(
    hardware: Hardware, seeker: Seeker, previous: Placement | None, ahead: list[str], *, must_leave: bool
) -> Placement | Shortage:
    def compromises() -> Iterator[Seeker]:
        yield seeker
        # To run on a drained cube, or to try a suspect one again, is better than not to run.
        if seeker.held and not must_leave:
            yield replace(seeker, stays_on_withdrawn=True)
        if seeker.avoided:
            yield replace(seeker, stays_on_withdrawn=True, avoided={})

    tried = seeker
    for tried in compromises():
        if placement := place(Room(hardware, tried), previous):
            return placement
    return explain_shortage(hardware, tried, ahead)


def _useful_chips(hardware: Hardware, seeker: Seeker) -> Chips:
    """In the pod that is closest to having room, every healthy box of the seeker's size, in use or not.

    If those are too few, it waits for broken ones to come back, so it claims them too.
    """
    seeker = replace(seeker, avoided={})
    now, emptied = Room(hardware, seeker), Room(hardware, seeker, taken=False)
    large_enough = [pod for pod in now.pods if pod.chips >= seeker.shape.chips]
    pod = max(large_enough, key=lambda pod: (emptied.count_in(pod) > 0, now.open_chip_count(pod)))
    if not emptied.count_in(pod):
        return dict.fromkeys(pod.units, pod.model.grid.whole)
    return {unit: mask for unit in pod.units if (mask := sum(box.mask for box in emptied.open_boxes(unit)))}
