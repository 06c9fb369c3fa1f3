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
"""Chip time is split into these parts. None is computed as a remainder, so their sum checks the accounts."""


@dataclass(slots=True)
class Durations:
    """A histogram of durations. They are rounded to three significant digits, which bounds its size."""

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
    """The key is the number of chips that the job asked for."""
    starts: Durations = field(default_factory=Durations)
    recoveries: Durations = field(default_factory=Durations)
