"""What a slice needs to know of its owner."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Owner:
    """The group, workload or Slice object that a slice belongs to, and what that means for its VMs."""

    path: str
    name: str
    vm_names: tuple[str, ...]
    pinned: bool = False
    """On All Capacity: it is never moved for a fault or for maintenance, and its VMs come back where they were."""
    kind: Literal["group", "workload", "manifest"] = "group"
