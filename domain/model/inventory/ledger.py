"""Who holds which chips."""

from dataclasses import dataclass, field

from ...hardware.grid import Chips


@dataclass(slots=True)
class Ledger:
    holders: dict[str, dict[str, int]] = field(default_factory=dict[str, dict[str, int]])
    """For each unit in use, each holder's chips. Copies share the inner maps, so those are never edited."""
    used: dict[str, int] = field(default_factory=dict[str, int])

    def copy(self) -> "Ledger":
        return Ledger(self.holders.copy(), self.used.copy())

    def move(self, holder: str, before: Chips, after: Chips) -> None:
        for unit in {**before, **after}:
            old, new = before.get(unit, 0), after.get(unit, 0)
            if old == new:
                continue
            holders = {**self.holders.get(unit, {}), holder: new}
            if not new:
                del holders[holder]
            if holders:
                self.holders[unit] = holders
                self.used[unit] = self.used.get(unit, 0) & ~old | new
            else:
                del self.holders[unit], self.used[unit]

    def holders_of(self, unit: str, mask: int) -> list[str]:
        return sorted(holder for holder, chips in self.holders.get(unit, {}).items() if chips & mask)
