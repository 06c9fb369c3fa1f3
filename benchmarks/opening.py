"""Opening a long log against a short one of the same fleet, each in a new process.

python -m benchmarks.opening HOME    opens one, and prints what that cost
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.long_log import write_home
from benchmarks.measuring import Cost, environment, medians, report
from slicewright.adapters.checkpoints import MIN_SPACING
from slicewright.adapters.home import Home

LENGTHS = [events - events % MIN_SPACING + MIN_SPACING - 1 for events in (1_000_000, 10_000)]
"""Each log ends just short of its next checkpoint, which is the worst case."""


def opening() -> None:
    with tempfile.TemporaryDirectory() as folder:
        homes = [write_home(Path(folder) / str(events), events) for events in LENGTHS]
        long, short = medians(*(partial(_open_apart, home) for home in homes))
    report("Open a million events, over 10,000", 1_000 * long.seconds, 1_000 * short.seconds, "CPU-ms", at_most=1.5)
    report("Their peak memory", long.peak_mb, short.peak_mb, "MB", at_most=1.5)


def _open_apart(home: Home) -> Cost:
    command = [sys.executable, "-m", "benchmarks.opening", str(home.path)]
    return Cost(*json.loads(subprocess.check_output(command, env=environment())))


def _open(home: Home) -> Cost:
    """Measure opening a home. The time leaves imports out, since they would hide any difference."""
    started = time.process_time()
    home.open_stores().journal.current()
    seconds = time.process_time() - started
    return Cost(seconds, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1_024)


if __name__ == "__main__":
    print(json.dumps(_open(Home(Path(sys.argv[1])))))
