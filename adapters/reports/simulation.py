"""A simulation's outcomes, as CSV or HTML."""

from collections.abc import Sequence
from pathlib import Path

from ...domain.analysis.simulation.accounts import PARTS
from ...domain.analysis.simulation.fields import show_duration
from ...domain.analysis.simulation.results import METRICS, Simulation
from .files import write_csv, write_html


def write_simulation_csv(path: Path, simulation: Simulation) -> None:
    """Write a row for each outcome. The last cell holds the assumptions, so that they stay with the figures."""
    sizes, swept = simulation.sizes(), list(simulation.outcomes[0].swept)
    measured = [*METRICS, "goodput_gain"]
    header = ["name", "policy", *swept, "seeds", *(f"{name}{end}" for name in measured for end in ("", "_margin"))]
    header += [f"wait_{chips}_chips_{which}_seconds" for chips in sizes for which in ("median", "p95")]
    rows: list[Sequence[object]] = []
    for outcome in simulation.outcomes:
        row: list[object] = [outcome.name, outcome.policy]
        row += [value if isinstance(value, int | float) else str(value) for value in outcome.swept.values()]
        row.append(len(simulation.seeds))
        for each in (*outcome.metrics.values(), outcome.goodput_gain):
            row += [each and each.mean, each and each.margin]
        for waits in map(outcome.waits_of, sizes):
            row += [waits and waits.median_seconds, waits and waits.p95_seconds]
        rows.append([*row, " ".join(outcome.assumptions)])
    write_csv(path, [*header, "assumptions"], rows)


def write_simulation_html(path: Path, simulation: Simulation) -> None:
    write_html(path, "simulation.html", simulation=simulation, metrics=METRICS, parts=PARTS, duration=show_duration)
