"""A batch of profiles in the log. The fleet's state keeps nothing of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Literal

from pydantic import Field, field_validator

from ..events import Event, Record, event, event_base
from ..hardware.costs import chip_of
from ..inputs import Request, WholeNumber
from ..text import counted, listed
from .thresholds import Thresholds

MAX_LOGGED_PATHS = 5


class AnalysisRequest(Request):
    paths: tuple[Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")], ...] = Field(min_length=1)
    all_cores: bool = False
    merge: bool = False
    accelerator: str | None = None
    thresholds: Thresholds | None = None
    concurrency: WholeNumber = Field(default=8, ge=1, le=200)
    """Activities at once, over all workers."""

    @field_validator("paths", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("accelerator")
    @classmethod
    def _known(cls, value: str) -> str:
        return chip_of(value).name


@dataclass(frozen=True, slots=True)
class Tally:
    """Of files. One that is `reused` was parsed by an earlier batch, or is a copy of another."""

    parsed: int = 0
    reused: int = 0
    failed: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.parsed + other.parsed, self.reused + other.reused, self.failed + other.failed)

    @property
    def done(self) -> int:
        return self.parsed + self.reused + self.failed


@dataclass(frozen=True, slots=True)
class BatchOutcome:
    batch: str
    state: Literal["RUNNING", "DONE", "CANCELLED", "FAILED"]
    files: Tally = field(default_factory=Tally)
    sessions: int = 0
    findings: dict[str, int] = field(default_factory=dict[str, int])
    """How many of each kind."""
    reason: str = ""


@event_base
class BatchEvent(Event):
    batch: str

    @property
    def subject(self) -> str:
        return self.batch


@event
class AnalysisRequested(BatchEvent):
    first_paths: tuple[str, ...]
    path_count: int
    all_cores: bool
    merge: bool
    accelerator: str | None
    thresholds: dict[str, float]

    def summary(self) -> str:
        more = self.path_count - len(self.first_paths)
        return f"asked to analyze {listed(self.first_paths, MAX_LOGGED_PATHS)}{f' and {more:,} more' if more else ''}"


@event
class AnalysisEnded(BatchEvent):
    outcome: BatchOutcome

    def summary(self) -> str:
        outcome, files = self.outcome, self.outcome.files
        if outcome.state != "DONE":
            return f"{outcome.state.lower()} after {counted(files.done, 'file')}: {outcome.reason}"
        return (
            f"{counted(sum(outcome.findings.values()), 'finding')} in {counted(outcome.sessions, 'session')}; "
            f"{counted(files.parsed, 'file')} parsed, {files.reused:,} reused, {files.failed:,} failed"
        )


def requested(request: AnalysisRequest) -> AnalysisRequested:
    """A request that no workflow has given an id is not a batch, and has no name."""
    return AnalysisRequested(
        batch=f"batch-{sha256(request.request_id.encode()).hexdigest()[:12]}" if request.request_id else "",
        first_paths=request.paths[:MAX_LOGGED_PATHS],
        path_count=len(request.paths),
        all_cores=request.all_cores,
        merge=request.merge,
        accelerator=request.accelerator,
        thresholds=(request.thresholds or Thresholds()).model_dump(),
    )


@dataclass(frozen=True, slots=True)
class BatchView:
    batch: str
    state: str
    """RUNNING until an outcome is logged, which a terminated workflow never does."""
    requested_at: datetime
    workflow_id: str
    paths: list[str]
    path_count: int
    files: Tally
    sessions: int
    findings: dict[str, int]
    reason: str


def view_batches(records: Iterable[Record]) -> list[BatchView]:
    kept = list(records)
    outcomes = {each.event.batch: each.event.outcome for each in kept if isinstance(each.event, AnalysisEnded)}
    views: list[BatchView] = []
    for record in kept:
        if isinstance(asked := record.event, AnalysisRequested):
            outcome = outcomes.get(asked.batch, BatchOutcome(asked.batch, "RUNNING"))
            views.append(
                BatchView(
                    batch=asked.batch,
                    state=outcome.state,
                    requested_at=record.time,
                    workflow_id=record.author.workflow_id,
                    paths=list(asked.first_paths),
                    path_count=asked.path_count,
                    files=outcome.files,
                    sessions=outcome.sessions,
                    findings=outcome.findings,
                    reason=outcome.reason,
                )
            )
    return views
