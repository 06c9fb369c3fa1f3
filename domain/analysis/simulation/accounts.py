"""Where every chip's time went, and how long jobs waited. None of it grows with the number of jobs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import ceil

PARTS = {
    "goodput": "Goodput",
    "forming": "Waiting to form",
    "repair": "Repair",
    "lost_work": "Work lost since a checkpoint",
    "checkpointing": "Checkpointing",
    "fragmentation": "Fragmentation",
    "broken": "Broken hardware",
    "idle": "Idle",
}
"""Each is counted on its own, and none is a remainder, so that their sum is a check."""


@dataclass(slots=True)
class Durations:
    """Kept to three significant digits."""

    counts: Counter[float] = field(default_factory=Counter[float])

    def add(self, seconds: float) -> None:
        self.counts[float(f"{round(seconds, 1):.3g}")] += 1

    def quantile(self, share: float) -> float | None:
        rank = ceil(share * self.counts.total())
        for seconds in sorted(self.counts):
            if (rank := rank - self.counts[seconds]) <= 0:
                return seconds
        return None


@dataclass(slots=True)
class Accounts:
    chip_seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PARTS, 0.0))
    offered_chip_seconds: float = 0
    counts: Counter[str] = field(default_factory=Counter[str])
    waits: defaultdict[int, Durations] = field(default_factory=lambda: defaultdict(Durations))
    """By the chips that the job asked for."""
    starts: Durations = field(default_factory=Durations)
    recoveries: Durations = field(default_factory=Durations)
