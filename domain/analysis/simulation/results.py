"""Runs as figures, and several seeds of one setup as means with confidence intervals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple

from ...core.text import listed
from .accounts import PARTS, Accounts, Durations
from .fields import show_duration
from .setups import Setup

# Student's t for a two-sided 95%, by degrees of freedom.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


class Metric(NamedTuple):
    label: str
    unit: Literal["share", "seconds", "count"]


METRICS = {
    **{name: Metric(label, "share") for name, label in PARTS.items()},
    "offered_load": Metric("Offered load", "share"),
    "jobs_submitted": Metric("Jobs submitted", "count"),
    "jobs_finished": Metric("Jobs finished", "count"),
    "jobs_waiting": Metric("Jobs still queued", "count"),
    "jobs_refused": Metric("Jobs that could never fit", "count"),
    "start_median_seconds": Metric("Start, median", "seconds"),
    "start_p95_seconds": Metric("Start, p95", "seconds"),
    "faults": Metric("Faults", "count"),
    "maintenance_skipped": Metric("Maintenance skipped", "count"),
    "interruptions": Metric("Interruptions", "count"),
    "recovery_median_seconds": Metric("Recovery, median", "seconds"),
    "recovery_p95_seconds": Metric("Recovery, p95", "seconds"),
    "circuits_changed": Metric("Circuits changed", "count"),
    "events": Metric("Events", "count"),
}


@dataclass(frozen=True, slots=True)
class Interval:
    mean: float
    margin: float | None
    """This is half the width of the 95% confidence interval, or None if there was only one value."""

    def shown(self, unit: str, *, signed: bool = False) -> str:
        def text(value: float, sign: str = "") -> str:
            if unit == "seconds":
                return show_duration(value)
            return f"{100 * value:{sign}.2f}" if unit == "share" else f"{value:,.0f}"

        spread = f" \N{PLUS-MINUS SIGN} {text(self.margin)}" if self.margin else ""
        return text(self.mean, "+" if signed else "") + spread


@dataclass(frozen=True, slots=True)
class SizeWaits:
    chips: int
    jobs: int
    """This counts the jobs of all seeds, which are pooled for the quantiles."""
    median_seconds: float | None
    p95_seconds: float | None


@dataclass(frozen=True, slots=True)
class Outcome:
    """The results of one policy at one point of the sweep."""

    name: str
    policy: str
    swept: dict[str, Any]
    metrics: dict[str, Interval | None]
    goodput_gain: Interval | None
    """The gain over `baseline` is taken seed by seed, which cancels the luck that both runs shared."""
    baseline: str | None
    waits: list[SizeWaits]
    runs: list[dict[str, float | None]]
    """There is one set of figures for each seed."""
    assumptions: list[str]

    def waits_of(self, chips: int) -> SizeWaits | None:
        return next((each for each in self.waits if each.chips == chips), None)


@dataclass(frozen=True, slots=True)
class Simulation:
    name: str
    seeds: list[int]
    outcomes: list[Outcome]
    warnings: list[str]
    assumptions: list[str]

    def sizes(self) -> list[int]:
        return sorted({each.chips for outcome in self.outcomes for each in outcome.waits})


def simulation_of(name: str, seeds: list[int], outcomes: list[Outcome]) -> Simulation:
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for outcome in outcomes:
        for assumption in outcome.assumptions:
            holders[assumption].append(outcome.name)
    assumptions = [
        text if len(names) == len(outcomes) else f"For {listed(names)}: {text}" for text, names in holders.items()
    ]
    return Simulation(name, seeds, outcomes, list(_warnings(outcomes)), assumptions)


def _warnings(outcomes: Sequence[Outcome]) -> Iterator[str]:
    def mean(outcome: Outcome, metric: str) -> float:
        return found.mean if (found := outcome.metrics[metric]) else 0

    # Compare chip time and not numbers of jobs, since the jobs that starve are few and large.
    behind = [each.name for each in outcomes if mean(each, "goodput") < 0.9 * mean(each, "offered_load")]
    if behind:
        yield (
            f"Over a tenth of the work offered was not done by the end, for {listed(behind, 8)}. If the queue grows "
            "without limit, goodput is the most that the fleet can do, and waits only tell how long the run was."
        )
    if keeping_up := [each.name for each in outcomes if each.name not in behind]:
        yield f"Goodput is about the offered load, for {listed(keeping_up, 8)}. Compare the losses and the waits."
    if refusing := [each.name for each in outcomes if mean(each, "jobs_refused")]:
        yield f"Some jobs could never fit, for {listed(refusing, 8)}. They are in no goodput, wait or start time."


def figures_of(accounts: Accounts, setup: Setup) -> dict[str, float | None]:
    whole = sum(pod.chips for pod in setup.pods) * setup.scenario.seconds
    figures: dict[str, float | None] = {name: accounts.counts[name] for name in METRICS}
    figures |= {name: chip_seconds / whole for name, chip_seconds in accounts.chip_seconds.items()}
    figures["offered_load"] = accounts.offered_chip_seconds / whole
    for name, durations in (("start", accounts.starts), ("recovery", accounts.recoveries)):
        figures |= {f"{name}_median_seconds": durations.quantile(0.5), f"{name}_p95_seconds": durations.quantile(0.95)}
    return figures


def outcome_of(
    name: str,
    policy: str,
    swept: dict[str, Any],
    setup: Setup,
    seeds: Sequence[Accounts],
    first: Outcome | None,
    assumptions: list[str],
) -> Outcome:
    runs = [figures_of(accounts, setup) for accounts in seeds]
    pooled: defaultdict[int, Durations] = defaultdict(Durations)
    for accounts in seeds:
        for chips, durations in accounts.waits.items():
            pooled[chips].counts.update(durations.counts)
    pairs = zip(runs, first.runs, strict=True) if first else ()
    return Outcome(
        name=name,
        policy=policy,
        swept=swept,
        metrics={metric: interval(run[metric] for run in runs) for metric in METRICS},
        goodput_gain=interval((ours["goodput"] or 0) - (theirs["goodput"] or 0) for ours, theirs in pairs),
        waits=[
            SizeWaits(chips, each.counts.total(), each.quantile(0.5), each.quantile(0.95))
            for chips, each in sorted(pooled.items())
        ],
        baseline=first.name if first else None,
        runs=runs,
        assumptions=assumptions,
    )


def interval(values: Iterable[float | None]) -> Interval | None:
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return Interval(known[0], None) if known else None
    freedom = len(known) - 1
    t = _T[freedom - 1] if freedom <= len(_T) else 1.96 + 2.372 / freedom + 3.1 / freedom**2
    return Interval(fmean(known), t * stdev(known) / sqrt(len(known)))
