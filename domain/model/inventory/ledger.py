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

    def move(self, holder: str, before: Chips, after: Chips) -> None:
        holders, used = self.holders, self.used
        accelerator = accelerator_of(next(iter(before or after)))
        whole, gained = ACCELERATORS[accelerator].grid.whole, 0
        for unit in {**before, **after} if before and after else before or after:
            old, new = before.get(unit, 0), after.get(unit, 0)
            if old == new:
                continue
            gained += new.bit_count() - old.bit_count()
            now = used.get(unit, 0) & ~old | new
            if not now:
                del holders[unit], used[unit]
            elif now == new:
                holders[unit], used[unit] = {holder: new}, now
            else:
                others = {name: chips for name, chips in holders[unit].items() if name != holder}
                holders[unit], used[unit] = others | {holder: new} if new else others, now
            if now and now != whole:
                self.partly_used[unit] = None
            elif unit in self.partly_used:
                del self.partly_used[unit]
        self.chips_in_use[accelerator] = self.chips_in_use.get(accelerator, 0) + gained

    def holders_of(self, unit: str, mask: int) -> list[str]:
        return sorted(holder for holder, chips in self.holders.get(unit, {}).items() if chips & mask)
