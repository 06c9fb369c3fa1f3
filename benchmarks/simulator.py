"""A run of the simulator against the fold of its own events, and against a run ten times as long.

python -m benchmarks.simulator
"""

import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.measuring import COMMAND, Cost, measure, medians, report
from slicewright.adapters.scenario_file import read_scenario
from slicewright.client.simulation import streams_of
from slicewright.domain.analysis.simulation.run import Run
from slicewright.domain.core.events import Record
from slicewright.domain.model.fleet import Fleet

SCENARIO = """
seeds: 1
fleet: {accelerator: tpu7x}
jobs: {mix: published, per_day: 333, mean_duration: 1h}
faults: published
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "month.yaml").write_text(SCENARIO)
        records: list[Record] = []

        def run(days: int, *, keep: bool = False) -> Cost:
            (variant,) = read_scenario(path, {"days": days}, {}, ())
            started = time.perf_counter()
            accounts = Run(variant.setup, streams_of(0), records.extend if keep else None).to_its_end()
            if keep:
                print(f"{accounts.counts['jobs_submitted']:,} jobs, {len(records):,} events", flush=True)
            return Cost(time.perf_counter() - started, 0)

        def fold() -> Cost:
            fleet, started = Fleet(), time.perf_counter()
            for record in records:
                fleet.apply(record)
            return Cost(time.perf_counter() - started, 0)

        run(30, keep=True)
        month, folding = medians(partial(run, 30), fold)
        report("30 days over the fold of their events, in memory", month.seconds, folding.seconds, "s", at_most=10)
        records.clear()
        short, long = medians(
            *(partial(measure, [COMMAND, "simulate", path, "--set", f"days={days}"]) for days in (30, 300))
        )
        report("300 days over 30, whole processes", long.seconds, short.seconds, "s", at_most=12)
        report("Their peak memory", long.peak_mb, short.peak_mb, "MB", at_most=1.1)


if __name__ == "__main__":
    main()
