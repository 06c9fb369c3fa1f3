"""`slice list` as a whole process, against one that only imports its libraries."""

import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.long_log import write_home
from benchmarks.measuring import COMMAND, RUNS, environment, report

LIBRARIES = (
    "import asyncio, platformdirs, pydantic, pydantic_settings, rich.console, rich.table, "
    "sqlalchemy, sqlalchemy.dialects.sqlite, sqlite3, typer"
)
SAMPLES = 3


def listing() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = write_home(Path(folder), 10_000)  # This ends about halfway between two checkpoints.
        sides = [
            partial(_cpu_ms, each, home.path)
            for each in ([COMMAND, "slice", "list"], [sys.executable, "-c", LIBRARIES])
        ]
        for side in sides:
            side()  # A first run caches the bytecode.
        runs = [[[side() for side in sides] for _ in range(SAMPLES)] for _ in range(RUNS)]
    ours, imports = (median(median(each[side] for each in run) for run in runs) for side in (0, 1))
    report("slice list, over the import of its libraries", ours, imports, "CPU-ms", at_most=1.3)


def _cpu_ms(command: list[str], home: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, env=environment() | {"SLICEWRIGHT_HOME": str(home)}, stdout=subprocess.DEVNULL, check=True)
    return 1_000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
