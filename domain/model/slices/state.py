"""A slice, as the log has it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from ...core.errors import Failure
from ...core.events import Driver
from ...hardware.placement import Placement
from ...hardware.shapes import Shape
from ..waiting import WaitingFor
from .spec import ChangeKind, SliceSpec


class SliceState(StrEnum):
    PENDING = "PENDING"
    ACTIVATING = "ACTIVATING"
    ACTIVE = "ACTIVE"
    ACTIVE_DEGRADED = "ACTIVE_DEGRADED"
    REACTIVATING = "REACTIVATING"
    FAILED = "FAILED"
    DEACTIVATING = "DEACTIVATING"
    INCOMPLETE = "INCOMPLETE"
    DELETED = "DELETED"


_ACTIVE_STATES = (SliceState.ACTIVE, SliceState.ACTIVE_DEGRADED)
"""Looking an enum's members up is slow, and each decision asks this of every VM of a group."""


class Phase(StrEnum):
    """What a slice needs next."""

    WAITING = "waiting"
    """A place."""
    FORMING = "forming"
    """The fabric must be brought to its placement."""
    CLEARING = "clearing"
    """The fabric must be emptied of all that it holds."""
    RESTING = "resting"


class _Amendable:
    def amended(self, fields: dict[str, Any]) -> Self:
        """As `dataclasses.replace`, which would take most of a fold's time. It is why these have no slots."""
        copy, values = object.__new__(type(self)), self.__dict__ | fields
        if len(values) != len(self.__dict__):
            raise TypeError(f"{type(self).__name__} has no field {min(fields.keys() - self.__dict__.keys())}")
        object.__setattr__(copy, "__dict__", values)
        return copy


@dataclass(frozen=True)
class Change(_Amendable):
    """The operation under way."""

    operation: ChangeKind
    shape: Shape
    position: int
    """Of the event that began it."""
    started_at: datetime
    driver: Driver | None = None
    handovers: int = 0
    followers: tuple[Driver, ...] = ()
    """Other workflows that wait for its end."""
    planned_by: str = ""
    """The workflow that set the present target. If that is not the driver, the driver has to be told."""
    setbacks: int = 0
    suspects: dict[str, int] = field(default_factory=dict[str, int])
    """Chips that failed a preflight, to be avoided while there are others."""


@dataclass(frozen=True)
class Slice(_Amendable):
    name: str
    spec: SliceSpec
    created_position: int
    created_at: datetime
    position: int
    """Of the last event that changed it, which is where `why` starts."""
    changed_at: datetime
    change: Change | None
    state: SliceState = SliceState.PENDING
    phase: Phase = Phase.WAITING
    reason: str = ""
    generation: int = 0
    first_generation: int = 0
    """Anything older in the fabric's reports belongs to an earlier slice of this name."""
    placement: Placement | None = None
    """The latest target. While the slice waits for a new one, this says what is worth keeping."""
    formed: Placement | None = None
    """Where it was last active, and where an abandoned change goes back to."""
    held: dict[str, int] = field(default_factory=dict[str, int])
    """Old and new chips alike, until the fabric confirms that the old ones are empty."""
    blocked: WaitingFor | None = None
    damage: tuple[str, ...] = ()
    """Parts that failed under it since it was placed."""
    ended_vms: dict[str, bool] = field(default_factory=dict[str, bool])
    """Those that were stopped since then, each with whether it was deleted too."""
    preempted: bool = False
    abandoned: Failure | None = None
    quarantined: bool = False
    """It holds what the fabric was found to have under its name, with no placement."""

    @property
    def is_active(self) -> bool:
        return self.state in _ACTIVE_STATES

    @property
    def operation(self) -> ChangeKind | None:
        return self.change.operation if self.change else None

    @property
    def has_fabric_work(self) -> bool:
        return self.phase in (Phase.FORMING, Phase.CLEARING)

    @property
    def wanted_shape(self) -> Shape:
        return self.change.shape if self.change else self.spec.shape


def driver_of(slice_: Slice | None) -> Driver | None:
    return slice_.change.driver if slice_ and slice_.change else None
