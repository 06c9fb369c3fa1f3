"""Folding a whole log from SQLite, against the `eventsourcing` library."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import library_replay
from benchmarks.long_log import history, write_home
from benchmarks.measuring import Cost, medians, report

EVENTS = 100_000


def replay() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = write_home(Path(folder), EVENTS)
        with (
            closing(home.open_stores()) as stores,
            closing(library_replay.open_library(home.path / "library.db")) as library,
        ):
            library_replay.fill(library, history(EVENTS))
            ours, theirs = medians(
                lambda: _cpu_time(lambda: stores.journal.at(EVENTS, use_snapshot=False).position),
                lambda: _cpu_time(lambda: library_replay.replay(library)),
                runs=9,
            )
    rates = EVENTS / ours.seconds, EVENTS / theirs.seconds
    report(
        "Replay 100,000 events, over the library's rate", *(rate / 1_000 for rate in rates), "a CPU-ms", at_least=2.5
    )


def _cpu_time(fold: Callable[[], int]) -> Cost:
    started = time.process_time()
    assert fold() == EVENTS
    return Cost(time.process_time() - started, 0)
