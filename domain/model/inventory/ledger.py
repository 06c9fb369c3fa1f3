"""Who holds which chips."""

from dataclasses import dataclass, field

from ...hardware.catalog import ACCELERATORS
from ...hardware.grid import Chips
from ...hardware.pods import accelerator_of


@dataclass(slots=True)
class Ledger:
    holders: dict[str, dict[str, int]] = field(default_factory=dict[str, dict[str, int]])
    """This maps each unit in use to its holders and their chips.

    Copies of a ledger share the inner maps, so those are replaced and never edited.
    """
    used: dict[str, int] = field(default_factory=dict[str, int])

    chips_in_use: dict[str, int] = field(default_factory=dict[str, int])
    """This counts the chips in use by accelerator, so that a search can check the total first."""
    partly_used: dict[str, None] = field(default_factory=dict[str, None])
    """Small slices go to these units first, so a search need not look through the full ones."""

    def copy(self) -> "Ledger":
        return Ledger(self.holders.copy(), self.used.copy(), self.chips_in_use.copy(), self.partly_used.copy())

    def take(self, holder: str, chips: Chips) -> None:
        holders, used, whole = self.holders, self.used, self._count(chips, +1)
        for unit, mask in chips.items():
            holders[unit] = {**holders[unit], holder: mask} if unit in holders else {holder: mask}
            now = used[unit] = used.get(unit, 0) | mask
            if now != whole:
                self.partly_used[unit] = None
            elif mask != whole:
                self.partly_used.pop(unit, None)

    def release(self, holder: str, chips: Chips) -> None:
        holders, used, whole = self.holders, self.used, self._count(chips, -1)
        for unit, mask in chips.items():
            if now := used[unit] & ~mask:
                holders[unit] = {name: held for name, held in holders[unit].items() if name != holder}
                used[unit], self.partly_used[unit] = now, None
            else:
                del holders[unit], used[unit]
                if mask != whole:
                    del self.partly_used[unit]

    def _count(self, chips: Chips, sign: int) -> int:
        """Add the chips to their accelerator's total, and return the mask of one of its whole units."""
        accelerator = accelerator_of(next(iter(chips)))
        total = self.chips_in_use.get(accelerator, 0) + sign * sum(map(int.bit_count, chips.values()))
        if total:
            self.chips_in_use[accelerator] = total
        else:
            del self.chips_in_use[accelerator]
        return ACCELERATORS[accelerator].grid.whole

    def holders_of(self, unit: str, mask: int) -> list[str]:
        return sorted(holder for holder, chips in self.holders.get(unit, {}).items() if chips & mask)
