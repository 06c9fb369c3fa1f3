"""Timing whole processes, and printing ratios beside their targets."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

COMMAND = str(Path(sys.executable).with_name("slicewright"))
RUNS = 3


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    """This adds up the peak resident sizes of the process and all its children. Shared pages count each time."""


def environment() -> dict[str, str]:
    """Return a child's environment: bytecode is cached, as when installed, and no setting leads to a real stack."""
    kept = ("SLICEWRIGHT_TEMPORAL_BINARY", "SLICEWRIGHT_CACHE", "SLICEWRIGHT_CONDA_CHANNEL")
    dropped = ("PYTHONDONTWRITEBYTECODE", "SLICEWRIGHT_", "TEMPORAL_", "OTEL_")
    return {name: value for name, value in os.environ.items() if name in kept or not name.startswith(dropped)}


def measure(command: Sequence[object], env: Mapping[str, str] | None = None) -> Cost:
    full_env = environment() | dict(env or {})
    peaks_kb: dict[int, int] = {}
    started = time.perf_counter()
    process = psutil.Popen(list(map(str, command)), env=full_env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for each in (process, *process.children(recursive=True)):
                status = Path(f"/proc/{each.pid}/status").read_text()
                peaks_kb[each.pid] = int(status.split("VmHWM:")[1].split()[0])
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} ended with status {process.returncode}")
    return Cost(time.perf_counter() - started, sum(peaks_kb.values()) / 1_024)


def medians(*sides: Callable[[], Cost], runs: int = RUNS) -> list[Cost]:
    """Return each side's median cost. The sides take turns, so that a slow spell of the machine hits them all."""
    rounds = [[side() for side in sides] for _ in range(runs)]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def report(what: str, ours: float, baseline: float, unit: str, *, at_most: float = 0, at_least: float = 0) -> None:
    ratio = ours / baseline
    is_met = ratio <= at_most if at_most else ratio >= at_least
    target = f"at most {at_most:g}" if at_most else f"at least {at_least:g}"
    verdict(f"{what}: {ratio:.2f} ({ours:,.4g} / {baseline:,.4g} {unit})", target, is_met=is_met)


def verdict(finding: str, target: str, *, is_met: bool) -> None:
    print(f"{finding}; target {target}: {'met' if is_met else 'MISSED'}", flush=True)
