"""What the fleet could form now."""

from dataclasses import dataclass

from .fleet import Fleet
from .hardware.catalog import ACCELERATORS
from .hardware.grid import union
from .hardware.parts import PartKind
from .hardware.pods import Pod
from .hardware.room import Room, Seeker
from .hardware.shapes import usual_shapes
from .hardware.state import Hardware
from .scheduling.line import Need, claims_ahead


@dataclass(frozen=True, slots=True)
class ShapeCapacity:
    accelerator: str
    topology: str
    type: str
    chips: int
    count: int
    """How many could be formed at once, if nothing else were."""


@dataclass(frozen=True, slots=True)
class PodUsage:
    """A pod's chips. Each is counted once, under the first of these states that it is in."""

    id: str
    accelerator: str
    chips: int
    broken: int
    in_use: int
    drained: int
    free: int


@dataclass(frozen=True, slots=True)
class Capacity:
    shapes: list[ShapeCapacity]
    pods: list[PodUsage]


def capacity(fleet: Fleet) -> Capacity:
    """It lists the most compact topology of each size: any other with as many chips fits as often."""
    present = dict.fromkeys(pod.accelerator for pod in fleet.hardware.pods.values())
    claims = claims_ahead(fleet, priority=0)
    shapes: list[ShapeCapacity] = []
    for shape in (shape for name in present for shape in usual_shapes(ACCELERATORS[name])):
        room = Room(fleet.hardware, claims.limit(Need.REQUEST, Seeker(shape))[0])
        if count := sum(room.count_in(pod) for pod in room.pods):
            shapes.append(ShapeCapacity(shape.accelerator, shape.topology, shape.type_name, shape.chips, count))
    return Capacity(shapes, pod_usage(fleet.hardware))


def pod_usage(hardware: Hardware) -> list[PodUsage]:
    faulty = (fault.part for fault in hardware.faults.values())
    broken = union(*({part.unit: part.chips} for part in faulty if part.kind is not PartKind.LINK))
    drained = union(*({each.part.unit: each.part.chips} for each in hardware.withdrawals()))

    def usage(pod: Pod) -> PodUsage:
        counts = [0, 0, 0]
        for unit in pod.units:
            counted = 0
            for index, chips in enumerate((broken, hardware.ledger.used, drained)):
                counts[index] += (chips.get(unit, 0) & ~counted).bit_count()
                counted |= chips.get(unit, 0)
        return PodUsage(pod.id, pod.accelerator, pod.chips, counts[0], counts[1], counts[2], pod.chips - sum(counts))

    return [usage(pod) for pod in hardware.pods.values()]
