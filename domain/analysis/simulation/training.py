"""One job on its slice: its checkpoints, and whose account its chips' time goes to."""

from dataclasses import dataclass
from enum import Enum, auto
from math import ceil

from ...hardware.placement import Placement
from ...model.slices.spec import SliceSpec
from .accounts import Accounts
from .arrivals import Job


class Stage(Enum):
    STARTING = auto()
    RUNNING = auto()
    BROKEN = auto()
    RESTORING = auto()
    LEAVING = auto()


_ACCOUNT_OF = {Stage.STARTING: "forming", Stage.BROKEN: "repair", Stage.RESTORING: "repair", Stage.LEAVING: "forming"}


@dataclass(slots=True)
class Training:
    """A job works for `interval`, stops for `checkpoint` to save, and so on until its work is done."""

    job: Job
    spec: SliceSpec
    interval: float
    checkpoint: float
    accounts: Accounts
    work_left: float
    """This many seconds of work were left when the job last started. Only `stop` updates it."""
    charged_until: float
    stage: Stage = Stage.STARTING
    held_chips: int = 0
    wanted_chips: int = 0
    speed: float = 1.0
    elapsed: float = 0.0
    """The job has run for this many full-speed seconds since it last started."""
    was_placed: bool = False
    broke_at: float = 0.0
    generation: int = 0
    wired: Placement | None = None
    timer: int = 0
    """Only the job's timer with this number still counts. Any that were set earlier are ignored."""

    def seconds_to_finish(self) -> float:
        checkpoints = ceil(self.work_left / self.interval) - 1
        return max(self.work_left + max(checkpoints, 0) * self.checkpoint - self.elapsed, 0) / self.speed

    def charge(self, now: float) -> None:
        """Charge the time up to `now` to the accounts. Call this before changing the job's stage, speed or chips."""
        seconds, self.charged_until = now - self.charged_until, now
        spent = self.accounts.chip_seconds
        own_chips = self.held_chips * self.job.shape.chips / self.spec.shape.chips
        # A static pool's slice may have more chips than the job uses.
        spent["fragmentation"] += (self.held_chips - own_chips) * seconds
        if self.stage is Stage.RUNNING:
            self.elapsed += seconds * self.speed
            spent["broken"] += own_chips * seconds * (1 - self.speed)
        else:
            spent[_ACCOUNT_OF[self.stage]] += own_chips * seconds

    def stop(self, *, loses_work: bool) -> None:
        checkpoints, into_cycle = divmod(self.elapsed, self.interval + self.checkpoint)
        unsaved = min(into_cycle, self.interval)
        done = checkpoints * self.interval + (0 if loses_work else unsaved)
        spent, chips = self.accounts.chip_seconds, self.job.shape.chips
        spent["goodput"] += chips * done
        spent["lost_work"] += chips * unsaved if loses_work else 0
        spent["checkpointing"] += chips * (checkpoints * self.checkpoint + into_cycle - unsaved)
        self.work_left, self.elapsed = max(self.work_left - done, 0), 0.0
