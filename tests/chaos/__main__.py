"""`make chaos`: requests, faults and crashes on each store, and then an audit."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from temporalio.runtime import Runtime, TelemetryConfig

from tests.chaos.run import run_chaos
from tests.conftest import KEPT_SETTINGS
from tests.support.postgres import LocalPostgres

STORES = ["postgresql", "sqlite"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=1_000)
    parser.add_argument("--store", choices=STORES, help="by default, each in turn")
    options = parser.parse_args()
    stores = [options.store] if options.store else STORES
    if "postgresql" in stores and not LocalPostgres.is_installed():
        parser.error("it kills a PostgreSQL of its own, so install PostgreSQL, or give --store sqlite")
    for name in list(os.environ):  # So that nothing reaches a developer's own stack or collector.
        if name.startswith(("SLICEWRIGHT_", "OTEL_", "TEMPORAL_")) and name not in KEPT_SETTINGS:
            del os.environ[name]
    # Temporal's client would warn of every call that it retries while its server is dead.
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)))
    passed = [run_on(store, options) for store in stores]
    sys.exit(not all(passed))


def run_on(store, options):
    folder, started = Path(tempfile.mkdtemp(prefix="slicewright-chaos-")), time.monotonic()
    print(f"{store}, seed {options.seed}. Logs are in {folder}, which is kept if the run fails.", flush=True)
    report = asyncio.run(run_chaos(folder, store, seed=options.seed, operations=options.operations))
    for name, count in report.figures.items():
        print(f"{count:>9,} {name}")
    for finding in report.findings:
        print(f"FOUND: {finding}")
    print(f"{'Failed' if report.findings else 'Passed'} in {time.monotonic() - started:.0f} s.", flush=True)
    if not report.findings:
        shutil.rmtree(folder)
    return not report.findings


if __name__ == "__main__":
    main()
