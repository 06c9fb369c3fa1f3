"""What a scenario file may say. `docs/simulator.md` explains each field."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ...core.errors import InvalidRequest
from ...core.inputs import Input, InvalidField, Lowered, WholeNumber, at_field
from ...core.text import check_time
from ...hardware.pods import PodGroup, TpuPod, build_pods
from ...model.slices.names import check_new_name
from .fields import DAY, Period, Seconds, Share, Text, reading

MAX_SEEDS = 1_000
PUBLISHED_RATES = {"hosts": 0.0008, "links": 0.00005, "switches": 0.0004}
"""This share of the parts fails each day on TPU v4 (Zu et al., "Resiliency at Scale")."""


class Trace(Input):
    file: Text
    columns: dict[str, Text] = Field(default_factory=dict[str, str])
    """This maps our name for a column to the file's name for it."""
    time_unit: Annotated[Literal["ms", "s", "m", "h", "d"], Lowered] = "s"
    """Times and durations that are bare numbers are in this unit."""
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None


class JobTrace(Trace):
    chips_per_unit: float = Field(default=1, gt=0, le=10_000)


class FaultTrace(Trace):
    servers: WholeNumber | None = Field(default=None, ge=1, le=10_000_000)
    """The trace watched this many servers, counting those that never failed."""
    watched: Period | None = None
    """The trace watched its servers for this long. By default it ends when its last fault does."""


class ListedJob(Input):
    topology: Text
    duration: Period
    at: Seconds = 0
    twisted: bool = False
    count: WholeNumber = Field(default=1, ge=1, le=100_000)
    every: Seconds = 0
    name: Annotated[str, reading(lambda name: check_new_name(str(name)))] | None = None


def _mix(value: Any) -> Any:
    if isinstance(value, str):
        if value.strip().lower() != "published":
            raise InvalidRequest("Write `published`, or give each topology its weight, as in {4x4x4: 3, 4x4x8T: 1}.")
        return {}
    return value


class Jobs(Input):
    mix: Annotated[dict[Text, Annotated[float, Field(gt=0)]], reading(_mix)] | None = None
    """An empty mapping stands for the published mix."""
    load: Annotated[Share, Field(gt=0)] | None = None
    per_day: float | None = Field(default=None, gt=0, le=1_000_000)
    mean_duration: Period = 6 * 3_600
    spread: float = Field(default=1, ge=0, le=3)
    list: tuple[ListedJob, ...] = ()
    trace: JobTrace | None = None


class Rate(Input):
    per_day: Annotated[Share, Field(le=1)]
    repair: Seconds = DAY


class Maintenance(Input):
    duration: Period
    part: Text | None = None
    """If no part is named, each cube is maintained in turn."""
    at: Seconds = 0
    every: Period | None = None


class ListedFault(Input):
    part: Text
    at: Seconds
    duration: Seconds


class Faults(Input):
    hosts: Rate | None = None
    links: Rate | None = None
    switches: Rate | None = None
    cubes: Rate | None = None
    maintenance: tuple[Maintenance, ...] = ()
    list: tuple[ListedFault, ...] = ()
    trace: FaultTrace | None = None

    def rates(self) -> dict[str, Rate]:
        return {name: rate for name, rate in self if isinstance(rate, Rate) and rate.per_day}


class Timings(Input):
    form: Seconds = 60
    swap: Seconds | None = None
    """By default a swap takes as long as `form`, since it sends the fabric the same commands."""
    teardown: Seconds = 15
    checkpoint: Seconds = 20
    restore: Seconds = 120
    reroute_slowdown: Annotated[Share, Field(le=10)] = 0.05
    static_start_ratio: float = Field(default=5, gt=0, le=10_000)
    static_recovery_ratio: float = Field(default=4.5, gt=0, le=10_000)

    @property
    def swap_seconds(self) -> float:
        return self.form if self.swap is None else self.swap


class StaticPool(Input):
    topology: Text
    count: WholeNumber = Field(default=1, ge=1, le=1_000_000)


class Policy(Input):
    slices: Annotated[Literal["dynamic", "static"], Lowered] = "dynamic"
    pools: tuple[StaticPool, ...] = ()
    repair: Annotated[Literal["swap", "reform"], Lowered] = "swap"
    spare_cubes: WholeNumber | None = Field(default=None, ge=0)
    queue: Annotated[Literal["fifo", "backfill"], Lowered] = "fifo"
    checkpoint_interval: Period = 1_800


def _fleet(value: Any) -> PodGroup:
    try:
        group = PodGroup.parse(value)
        with at_field("count"):
            build_pods([group])
        return group
    except InvalidRequest as error:
        raise InvalidField(
            str(error), "fleet", *(error.path if isinstance(error, InvalidField) else ["accelerator"])
        ) from None


class Scenario(Input):
    fleet: Annotated[PodGroup, BeforeValidator(_fleet)]
    jobs: Jobs
    name: Text = ""
    days: float = Field(default=30, gt=0, le=3_650)
    seed: WholeNumber = 0
    seeds: WholeNumber = Field(default=5, ge=1, le=MAX_SEEDS)
    start: datetime | None = None
    faults: Faults = Field(default_factory=Faults)
    timings: Timings = Field(default_factory=Timings)
    policies: dict[Text, Policy] = Field(default_factory=lambda: {"default": Policy()}, min_length=1)
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict[str, list[Any]])

    @property
    def seconds(self) -> float:
        return self.days * DAY

    def pods(self, policy: Policy | None = None) -> list[TpuPod]:
        spares = self.fleet.spares if policy is None or policy.spare_cubes is None else policy.spare_cubes
        return build_pods([PodGroup.parse(self.fleet.model_dump() | {"spares": spares})])

    @field_validator("start")
    @classmethod
    def _is_on_the_calendar(cls, start: datetime | None) -> datetime | None:
        with at_field("start"):
            return start and check_time(start)

    @model_validator(mode="after")
    def _has_jobs(self) -> Self:
        jobs = self.jobs
        rates = [name for name in ("load", "per_day") if getattr(jobs, name) is not None]
        if jobs.mix is None and (stray := jobs.model_fields_set - {"mix", "list", "trace"}):
            raise InvalidField(
                f"{min(stray)} describes a mix. Add `mix: published`, or leave it out.", "jobs", min(stray)
            )
        if jobs.load and jobs.load > 10:
            raise InvalidField(
                f"That is {jobs.load:g} times the fleet. For a percentage, write {jobs.load:g}%.", "jobs", "load"
            )
        if jobs.mix is None and not jobs.list and jobs.trace is None:
            raise InvalidField("There are no jobs. Give a `mix`, a `list` or a `trace`.", "jobs")
        if jobs.mix is not None and len(rates) != 1:
            raise InvalidField("A mix needs one rate: either `load: 70%` or `per_day: 300`.", "jobs", *rates[1:])
        return self
