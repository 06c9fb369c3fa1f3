"""Which run folders are parts of one capture of one job."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

LONGEST_SPREAD = timedelta(minutes=10)


class Run(NamedTuple):
    folder: str
    name: str
    family: str
    """Only runs of one family are joined."""
    hosts: frozenset[str]
    collectives: frozenset[str]


def merge_runs(runs: Iterable[Run]) -> list[list[str]]:
    """Return the folders of each session.

    Neighbouring runs are joined, the nearest in time first, unless they share a host, look like different jobs, or are
    spread over too long a time.
    """
    ordered = sorted(runs, key=lambda run: (run.family, natural_order(run.name), run.folder))
    starting_at = {index: (index, run) for index, run in enumerate(ordered)}
    start_of = {index: index for index in starting_at}  # This maps a session's last index to its first.
    for seam in sorted(range(1, len(ordered)), key=lambda seam: _apart(ordered[seam - 1], ordered[seam])):
        first = start_of[seam - 1]
        (_, left), (last, right) = starting_at[first], starting_at[seam]
        if _belong_together(left, right) and _apart(left, ordered[last]) <= LONGEST_SPREAD:
            joined = left._replace(hosts=left.hosts | right.hosts, collectives=left.collectives | right.collectives)
            starting_at[first], start_of[last] = (last, joined), first
            del starting_at[seam]
    return [[run.folder for run in ordered[first : last + 1]] for first, (last, _) in starting_at.items()]


def natural_order(text: str) -> list[tuple[int, str]]:
    """Return a sort key that puts `run-2` before `run-10`."""
    return [(len(part) if index % 2 else 0, part) for index, part in enumerate(re.split(r"([0-9]+)", text))]


def _belong_together(first: Run, second: Run) -> bool:
    other_job = first.collectives and second.collectives and first.collectives.isdisjoint(second.collectives)
    return first.family == second.family and first.hosts.isdisjoint(second.hosts) and not other_job


def _apart(first: Run, second: Run) -> timedelta:
    began, then = _time_of(first), _time_of(second)
    return abs(then - began) if began and then else timedelta()


def _time_of(run: Run) -> datetime | None:
    """Read the time from a run's name, which the profiler takes from the host's clock."""
    with suppress(ValueError):
        return datetime.strptime(run.name, "%Y_%m_%d_%H_%M_%S").replace(tzinfo=UTC)
    return None
