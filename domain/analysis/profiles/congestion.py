"""Whether collectives ask more of a VM's network than it has, alone or in flight together."""

from collections.abc import Iterator, Sequence

from ...core.text import listed
from ...hardware.costs import Chip
from .findings import Finding, ms
from .summary import Row
from .thresholds import Thresholds

CHIPS_PER_VM = 4
"""Every multi-VM slice has this many. Need and supply both scale with it, so no verdict depends on it."""
_NEXT_STEP = (
    "Change the sharding so that fewer bytes cross slices: keep model parallelism within a slice, reduce there first, "
    "send a smaller type, or raise the batch per slice."
)


def congestion(collectives: Sequence[Row], chip: Chip, thresholds: Thresholds) -> Iterator[Finding]:
    cores = CHIPS_PER_VM * chip.cores
    has_gbps = CHIPS_PER_VM * chip.dcn_rate * 8 / 1e9
    limit_gbps = thresholds.congestion_ratio * has_gbps / cores

    def finding(row: Row, gbps: float, opening: str, closing: str = "") -> Finding:
        return Finding(
            "congestion",
            row.name,
            f"{opening} {gbps:,.1f} Gb/s a core. Times {cores} TensorCores that is {gbps * cores:,.1f} Gb/s, and a "
            f"{chip.name} VM has {has_gbps:,g} Gb/s.{closing}",
            thresholds.cite("congestion_ratio"),
            _NEXT_STEP,
            {"required_gbps": gbps, "vm_required_gbps": gbps * cores, "vm_gbps": has_gbps},
        )

    told: set[str] = set()
    for row in collectives:
        if row.required_gbps is not None and row.required_gbps > limit_gbps:
            told.add(row.name)
            least = ms(1e6 * chip.least_dcn_seconds(row.bytes))
            closing = f" Its bytes take at least {least}, and it has {ms(row.times.slack)} of slack."
            yield finding(row, row.required_gbps, f"To finish within its slack, {row.name} needs", closing)
    for row in sorted(collectives, key=lambda row: -row.shared_gbps):
        if row.shared_gbps > limit_gbps and row.beside and told.isdisjoint((row.name, *row.beside)):
            told.update((row.name, *row.beside))
            opening = f"{row.name} fits alone, but is in flight with {listed(row.beside)}. Together they need"
            yield finding(row, row.shared_gbps, opening)
