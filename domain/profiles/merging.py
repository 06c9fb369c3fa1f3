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
    """The folders of each session. A run joins the one before it, unless something shows that it is another's."""
    sessions: list[list[str]] = []
    joined: Run | None = None
    for run in sorted(runs, key=lambda run: (run.family, natural_order(run.name), run.folder)):
        if joined and _belong_together(joined, run):
            sessions[-1].append(run.folder)
            joined = joined._replace(hosts=joined.hosts | run.hosts, collectives=joined.collectives | run.collectives)
        else:
            sessions.append([run.folder])
            joined = run
    return sessions


def natural_order(text: str) -> list[tuple[int, str]]:
    """`run-2` before `run-10`."""
    return [(len(part) if index % 2 else 0, part) for index, part in enumerate(re.split(r"([0-9]+)", text))]


def _belong_together(first: Run, second: Run) -> bool:
    began, then = _time_of(first), _time_of(second)
    other_job = first.collectives and second.collectives and first.collectives.isdisjoint(second.collectives)
    other_time = began and then and abs(then - began) > LONGEST_SPREAD
    return first.family == second.family and first.hosts.isdisjoint(second.hosts) and not (other_job or other_time)


def _time_of(run: Run) -> datetime | None:
    """The profiler names a run folder after the host's clock."""
    with suppress(ValueError):
        return datetime.strptime(run.name, "%Y_%m_%d_%H_%M_%S").replace(tzinfo=UTC)
    return None
