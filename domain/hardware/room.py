"""The hardware that one request may use."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod

from .grid import Box, Chips, union, without
from .parts import PartKind
from .pods import Pod
from .shapes import Shape
from .state import Hardware, Outage


@dataclass(frozen=True, slots=True)
class Seeker:
    """Who is looking for room, and what limits them beyond other holders and broken parts."""

    shape: Shape
    name: str = ""
    held: Chips = field(default_factory=dict[str, int])
    """Its own chips, which count as free."""
    pods: tuple[str, ...] | None = None
    """The only ones that it may be in."""
    claimed: Chips = field(default_factory=dict[str, int])
    """What is kept for those ahead of it in the line."""
    avoided: Chips = field(default_factory=dict[str, int])
    stays_on_withdrawn: bool = False
    """Whether drained chips that it already holds will do."""


class Room:
    """`taken` and `outages` can each be left out, to ask what would fit without them."""

    def __init__(self, hardware: Hardware, seeker: Seeker, *, taken: bool = True, outages: bool = True) -> None:
        self.hardware = hardware
        self.seeker = seeker
        self.shape = seeker.shape
        self.pods: list[Pod] = [
            pod
            for pod in hardware.pods.values()
            if pod.accelerator == self.shape.accelerator and (seeker.pods is None or pod.id in seeker.pods)
        ]
        self._closed = dict(seeker.avoided)
        self._cut_links: dict[str, list[int]] = {}
        if taken:
            self._close(without(union(hardware.ledger.used, seeker.claimed), seeker.held))
            self._close(self._hosts_split_otherwise())
        if outages:
            self._close_broken(hardware.faults.values())
            withdrawn = union(*({each.part.unit: each.part.chips} for each in hardware.withdrawals()))
            self._close(without(withdrawn, seeker.held) if seeker.stays_on_withdrawn else withdrawn)

    def is_open(self, unit: str, mask: int) -> bool:
        if self._closed.get(unit, 0) & mask:
            return False
        return all(ends & mask != ends for ends in self._cut_links.get(unit, ()))

    def is_pristine(self, unit: str) -> bool:
        return unit not in self._closed and unit not in self._cut_links

    def open_chips(self, unit: str) -> int:
        return self.shape.model.grid.whole & ~self._closed.get(unit, 0)

    def open_chip_count(self, pod: Pod) -> int:
        return sum(self.open_chips(unit).bit_count() for unit in pod.units)

    def open_boxes(self, unit: str) -> list[Box]:
        if not self.open_chips(unit):
            return []
        return [box for box in self.shape.model.grid.boxes(self.shape.box) if self.is_open(unit, box.mask)]

    def whole_units(self, pod: Pod) -> list[str]:
        return [unit for unit in pod.units if self.is_pristine(unit)]

    def count_in(self, pod: Pod) -> int:
        """How many slices of this shape the pod could form at once."""
        if self.shape.is_super_slice:
            return len(self.whole_units(pod)) // self.shape.unit_count
        return sum(len(self.open_boxes(unit)) for unit in pod.units)

    def has_space(self) -> bool:
        return any(self.count_in(pod) for pod in self.pods)

    def _close(self, chips: Chips) -> None:
        self._closed = union(self._closed, chips)

    def _close_broken(self, faults: Iterable[Outage]) -> None:
        for part in (fault.part for fault in faults):
            if part.kind is PartKind.LINK:
                self._cut_links.setdefault(part.unit, []).append(part.chips)
            elif part.chips:
                self._closed[part.unit] = self._closed.get(part.unit, 0) | part.chips

    def _hosts_split_otherwise(self) -> Chips:
        """A host carries VMs of one size, so one-chip and four-chip VMs never share one."""
        grid = self.shape.model.grid
        if self.shape.chips >= prod(grid.host_size):
            return {}
        closed: dict[str, int] = {}
        for unit in (unit for pod in self.pods for unit in pod.units):
            other_size = sum(
                chips
                for holder, chips in self.hardware.ledger.holders.get(unit, {}).items()
                if holder != self.seeker.name and bool(chips.bit_count() % 4) != (self.shape.chips == 1)
            )
            if other_size:
                closed[unit] = grid.whole_hosts(other_size)
        return without(closed, self.seeker.held)
