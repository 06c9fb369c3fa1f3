"""Who holds which chips."""

from dataclasses import dataclass, field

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

    def copy(self) -> "Ledger":
        return Ledger(self.holders.copy(), self.used.copy(), self.chips_in_use.copy())

    def move(self, holder: str, before: Chips, after: Chips) -> None:
        holders, used = self.holders, self.used
        accelerator = accelerator_of(next(iter(before or after)))
        gained = sum(map(int.bit_count, after.values())) - sum(map(int.bit_count, before.values()))
        self.chips_in_use[accelerator] = self.chips_in_use.get(accelerator, 0) + gained
        for unit, mask in before.items():
            if unit in after:
                continue
            if len(holders[unit]) == 1:
                del holders[unit], used[unit]
            else:
                holders[unit] = {name: chips for name, chips in holders[unit].items() if name != holder}
                used[unit] &= ~mask
        for unit, mask in after.items():
            if unit not in holders:
                holders[unit], used[unit] = {holder: mask}, mask
            elif mask != (old := before.get(unit, 0)):
                holders[unit], used[unit] = holders[unit] | {holder: mask}, used[unit] & ~old | mask

    def holders_of(self, unit: str, mask: int) -> list[str]:
        return sorted(holder for holder, chips in self.holders.get(unit, {}).items() if chips & mask)
