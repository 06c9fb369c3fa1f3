"""Groups and their resources, as the log has them."""

import base64
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from ...core.events import Driver
from .bodies import Action, AutoscalerBody, AutoscalingPolicy, HealthCheckBody, Json, Properties, TemplateBody
from .config import Goal, GroupConfig, Reservation, Version
from .events import Awaits
from .refs import Kind, Ref


class CurrentAction(StrEnum):
    NONE = "NONE"
    CREATING = "CREATING"
    RECREATING = "RECREATING"
    VERIFYING = "VERIFYING"
    REFRESHING = "REFRESHING"
    DELETING = "DELETING"


@dataclass(frozen=True, slots=True)
class Instance:
    name: str
    serial: int
    version: Version
    slice: str
    action: CurrentAction
    created_at: datetime
    since: datetime
    """When it last started, was refreshed, or failed to launch."""
    launched: bool = True
    """False while its slice is the old one, which has to go before the new one is asked for."""
    healthy: bool | None = None
    """As someone has set it. None: as its template makes it."""
    failures: int = 0
    """Repairs and failed launches since it was last ready. Each doubles the pause before the next."""
    last_error: str = ""
    cause: int = 0
    """The position of the event that began its re-creation."""
    selected: Action | None = None
    """The minimal action of a selective update that it waits for."""
    forced: bool = False
    """It is to be replaced although it is up to date."""


@dataclass(frozen=True, slots=True)
class Group:
    ref: Ref
    config: GroupConfig
    created_position: int
    created_at: datetime
    position: int
    """Of its last event."""
    changed_at: datetime
    cause: int
    """The position of the latest reason that it has to act: a request, or a change of size."""
    revision: int
    """The position of the last change to its settings, from which its fingerprint comes."""
    size: int = 0
    instances: dict[str, Instance] = field(default_factory=dict[str, Instance])
    reserved_names: tuple[str, ...] = ()
    reached_goals: tuple[Goal, ...] = ()
    """The last two with no canary, for a rollback."""
    driver: Driver | None = None
    driver_awaits: Awaits = "nothing"
    followers: tuple[Driver, ...] = ()
    """Every workflow that waits for it, the driver too."""
    autoscaler: Ref | None = None
    autoscaled_since: datetime | None = None
    load: float = 0.0
    past_loads: tuple[tuple[float, datetime], ...] = ()
    """Earlier peaks, each with the time at which it ended."""
    settled: bool = False
    stall: str = ""
    stall_kind: str = ""
    deleting: bool = False


@dataclass(frozen=True)
class Resource:
    ref: Ref
    body: Json
    created_position: int
    created_at: datetime

    @cached_property
    def properties(self) -> Properties:
        return TemplateBody.parse(self.body).properties

    @cached_property
    def probe(self) -> HealthCheckBody:
        return HealthCheckBody.parse(self.body)

    @cached_property
    def autoscaling(self) -> AutoscalingPolicy:
        return AutoscalerBody.parse(self.body).autoscaling_policy


@dataclass(slots=True)
class ComputeState:
    resources: dict[str, Resource] = field(default_factory=dict[str, Resource])
    """By path, as are the groups."""
    groups: dict[str, Group] = field(default_factory=dict[str, Group])
    reservations: tuple[Reservation, ...] = ()
    serial: int = 0
    """Counts every VM that was ever launched, and so gives them ids and unrepeated names."""

    def copy(self) -> "ComputeState":
        return ComputeState(self.resources.copy(), self.groups.copy(), self.reservations, self.serial)

    def resource(self, ref: Ref) -> Resource:
        return self.resources[ref.path]


def instance_ref(group: Group, name: str) -> Ref:
    return Ref(Kind.INSTANCE, group.ref.project, f"zones/{group.config.zone}", name)


def fingerprint(group: Group) -> str:
    return base64.b64encode(group.revision.to_bytes(8)).decode()
