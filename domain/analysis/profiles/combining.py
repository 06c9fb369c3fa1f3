"""Combining the rows of several cores or hosts into one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .summary import Row, Times


def by_name(rows: Iterable[Row]) -> dict[str, list[Row]]:
    named: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        named[row.name].append(row)
    return named


def combined(rows: Sequence[Row], *, dilute_host_stall: bool = False) -> Row:
    """Combine rows into one. Times are weighted by occurrences, and the last row gives the names and the bytes.

    `dilute_host_stall` copies XProf, which counts a host that traced nothing as a host stall of 0.
    """
    if len(rows) == 1:
        return rows[0]
    count = sum(row.occurrences for row in rows)
    weighted = zip(*([time * row.occurrences for time in row.times] for row in rows), strict=True)
    traced = [(row.host_stall_us, row.occurrences) for row in rows if row.host_stall_us is not None]
    traced_count = count if dilute_host_stall else sum(occurrences for _, occurrences in traced)
    return replace(
        rows[-1],
        occurrences=count,
        times=Times(*(sum(column) // count for column in weighted)),
        host_stall_us=int(sum(us * occurrences for us, occurrences in traced) / traced_count) if traced else None,
        shared_gbps=sum(row.shared_gbps * row.occurrences for row in rows) / count,
        beside=max(rows, key=lambda row: row.shared_gbps).beside,
    )
