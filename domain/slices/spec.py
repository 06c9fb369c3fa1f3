"""What a user can ask of a slice."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..errors import InvalidRequest
from ..hardware.blocks import Blocks
from ..hardware.grid import spelled
from ..hardware.shapes import Shape, parse_topology, resolve_shape
from ..inputs import Lowered, Request, WholeNumber
from ..text import quoted

MAX_NAME_LENGTH = 49


class RepairPolicy(StrEnum):
    SWAP = "swap"
    REFORM = "reform"
    NONE = "none"


class Operation(StrEnum):
    CREATE = "create"
    RECONFIGURE = "reconfigure"
    REPAIR = "repair"
    DELETE = "delete"
    GIVE_UP = "give-up"
    """Clearing what a broken-off change left behind, for a slice that stays FAILED."""


@dataclass(frozen=True, slots=True)
class Owner:
    """The group, workload or Slice object that a slice belongs to, and what that means for its VMs."""

    path: str
    name: str
    vm_names: tuple[str, ...]
    pinned: bool = False
    """On All Capacity: it is never moved for a fault or for maintenance, and its VMs come back where they were."""
    kind: Literal["group", "workload", "manifest"] = "group"


@dataclass(frozen=True, slots=True)
class SliceSpec:
    shape: Shape
    spot: bool = False
    repair: RepairPolicy = RepairPolicy.SWAP
    queue: bool = False
    priority: int = 0
    owner: Owner | None = None
    best_effort: bool = False
    """While it is queued, later requests that fit may pass it."""
    blocks: Blocks | None = None

    @property
    def group(self) -> Owner | None:
        return self.owner if self.owner and self.owner.kind == "group" else None

    @property
    def is_fixed(self) -> bool:
        """Its manifest lists its partitions, so it is there or nowhere."""
        return self.owner is not None and self.owner.kind == "manifest"

    @property
    def is_pinned(self) -> bool:
        return self.owner is not None and self.owner.pinned

    def __str__(self) -> str:
        return f"{self.shape}{', Spot' if self.spot else ''}, repair {self.repair}"


def check_name(name: str) -> str:
    """Of any slice. An owned one has a dot, which keeps it apart from the names that users choose."""
    return name if re.fullmatch(r"[a-z][-a-z0-9]{0,62}\.[0-9]{1,20}", name) else check_new_name(name)


def check_new_name(name: str) -> str:
    """GKE's rule for the name of a Slice."""
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name):
        raise InvalidRequest(
            f"{quoted(name)} is not a slice name: use at most {MAX_NAME_LENGTH} lower-case letters, digits and "
            "hyphens, starting with a letter and not ending with a hyphen."
        )
    return name


class SliceRequest(Request):
    name: Annotated[str, AfterValidator(check_name)]


class CreateRequest(SliceRequest):
    name: Annotated[str, AfterValidator(check_new_name)]
    accelerator: str
    topology: str | None = None
    twisted: bool = False
    spot: bool = False
    repair: Annotated[RepairPolicy, Lowered] = RepairPolicy.SWAP
    queue: bool = False
    priority: WholeNumber = Field(default=0, ge=-(2**31), lt=2**31)

    @model_validator(mode="after")
    def _has_a_valid_shape(self) -> Self:
        self.spec()
        return self

    def spec(self) -> SliceSpec:
        shape = resolve_shape(self.accelerator, self.topology, self.twisted)
        return SliceSpec(shape, self.spot, self.repair, self.queue, self.priority)


class ReconfigureRequest(SliceRequest):
    topology: str | None = None
    twisted: bool | None = None

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if self.topology is not None:
            parse_topology(self.topology)
        elif self.twisted is None:
            raise InvalidRequest("Nothing to change: give a topology, a twist, or both.")
        return self

    def wish(self) -> str:
        topology = spelled(parse_topology(self.topology)) if self.topology else ""
        return f"{topology} {({True: 'twisted', False: 'untwisted', None: ''})[self.twisted]}".strip()


class RepairRequest(SliceRequest):
    automatic: bool = False
    """Set by the reconciler: carry out the repair that the log has begun, and never begin one."""
