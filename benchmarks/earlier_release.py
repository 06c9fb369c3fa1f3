"""The simulator against release 0.1.0, which is taken from this repository's history."""

import subprocess
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import Cost, environment, medians, report
from benchmarks.simulator import SCENARIO

RELEASE = "78ab68e"
ROOT = Path(__file__).parent.parent
# Without `site`, the installed version is not found, so the path alone decides which source runs.
_TIMED = """
import sys, time
sys.path[:0] = sys.argv[2:]
from slicewright.client import simulate
started = time.process_time()
(outcome,) = simulate(sys.argv[1], processes=1).outcomes
print(time.process_time() - started, outcome.runs[0]["events"])
"""


def simulated_month() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scenario, then, now = Path(folder) / "month.yaml", Path(folder) / "then", Path(folder) / "now"
        scenario.write_text(f"{SCENARIO}days: 30\n")
        (then / "slicewright").mkdir(parents=True)
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", then / "slicewright"], input=archive, check=True)
        now.mkdir()
        (now / "slicewright").symlink_to(ROOT)
        events: set[str] = set()

        def run(source: Path) -> Cost:
            command = [sys.executable, "-S", "-P", "-c", _TIMED, scenario, source, sysconfig.get_path("purelib")]
            seconds, count = subprocess.check_output(command, env=environment(), text=True).split()
            events.add(count)
            return Cost(float(seconds), 0)

        ours, theirs = medians(partial(run, now), partial(run, then), runs=7)
    assert len(events) == 1, f"the two versions logged different numbers of events: {events}"
    report("30 simulated days, over release 0.1.0", ours.seconds, theirs.seconds, "CPU-s", at_most=0.6)
