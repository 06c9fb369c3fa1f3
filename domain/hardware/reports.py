"""What the fabric reports: changes of health, and the circuits and VMs that it holds."""

from dataclasses import dataclass
from typing import NamedTuple

from .parts import PartKind


@dataclass(frozen=True, slots=True)
class FaultReport:
    cursor: int
    part: str
    kind: PartKind
    broken: bool


@dataclass(frozen=True, slots=True)
class PreemptionReport:
    cursor: int
    slice: str
    generation: int


@dataclass(frozen=True, slots=True)
class VmReport:
    cursor: int
    slice: str
    generation: int
    vm: str
    deleted: bool


HealthReport = FaultReport | PreemptionReport | VmReport


class FabricWatermark(NamedTuple):
    health_cursor: int
    highest_generation: int


class HeldCircuit(NamedTuple):
    switch: int
    plus: str
    minus: str
    slice: str
    generation: int
    """This generation made the circuit. A later command that wants the same circuit leaves it alone."""


class HeldVm(NamedTuple):
    name: str
    host: str
    unit: str
    chips: int
    slice: str
    generation: int
    spot: bool
    running: bool
    restarts_in_place: bool = False
    deleted: bool = False
    """A deleted VM is kept as a tombstone, so that a late command of its generation does not bring it back."""


@dataclass(frozen=True, slots=True)
class FabricInventory:
    """All that the fabric held at one moment."""

    watermark: FabricWatermark
    circuits: list[HeldCircuit]
    vms: list[HeldVm]
