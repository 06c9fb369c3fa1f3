"""What a user can ask of a slice."""

from dataclasses import dataclass
from enum import StrEnum

from ...hardware.blocks import Blocks
from ...hardware.shapes import Shape
from ..owners import Owner


class RepairPolicy(StrEnum):
    SWAP = "swap"
    REFORM = "reform"
    NONE = "none"


class ChangeKind(StrEnum):
    CREATE = "create"
    RECONFIGURE = "reconfigure"
    REPAIR = "repair"
    DELETE = "delete"
    GIVE_UP = "give-up"
    """Clearing what a broken-off change left behind, for a slice that stays FAILED."""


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
