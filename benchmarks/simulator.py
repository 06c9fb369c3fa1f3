"""A run of the simulator against a run ten times as long.

python -m benchmarks.simulator
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import COMMAND, measure, medians, report

SCENARIO = """
seeds: 1
fleet: {accelerator: tpu7x}
jobs: {mix: published, per_day: 333, mean_duration: 1h}
faults: published
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "month.yaml").write_text(SCENARIO)
        short, long = medians(
            *(partial(measure, [COMMAND, "simulate", path, "--set", f"days={days}"]) for days in (30, 300))
        )
        report("300 days over 30, whole processes", long.seconds, short.seconds, "s", at_most=12)
        report("Their peak memory", long.peak_mb, short.peak_mb, "MB", at_most=1.1)


if __name__ == "__main__":
    main()
