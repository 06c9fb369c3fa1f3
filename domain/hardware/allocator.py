"""Choosing hardware for a shape."""

from collections.abc import Iterator

from .grid import Box, points
from .placement import Placement
from .pods import Pod
from .room import Room


def place(room: Room, previous: Placement | None = None) -> Placement | None:
    """The best place in `room`, keeping as much of `previous` as it can."""
    return _place_cubes(room, previous) if room.shape.is_super_slice else _place_box(room, previous)


def _place_cubes(room: Room, previous: Placement | None) -> Placement | None:
    shape = room.shape
    choices = [(pod, cubes) for pod in room.pods if len(cubes := room.whole_units(pod)) >= shape.unit_count]
    if not choices:
        return None

    def preference(choice: tuple[Pod, list[str]]) -> tuple[bool, bool, int]:
        pod, cubes = choice
        elsewhere = previous is None or previous.pod != pod.id
        # The fullest pod that will do, so that the emptier ones stay able to take large slices.
        return elsewhere, bool(room.hardware.failed_switches(pod.id)), len(cubes)

    _, available = min(choices, key=preference)
    slots = list(points(shape.layout))
    # A cube that keeps its grid position keeps its ranks, and its circuits to neighbours that also stay.
    before = dict(zip(points(previous.shape.layout), previous.units, strict=True)) if previous else {}
    kept = {slot: before[slot] for slot in slots if before.get(slot) in available}
    unplaced = set(available).difference(kept.values())
    spares = iter(sorted(unplaced, key=lambda cube: (cube not in room.seeker.held, cube)))
    return Placement(shape, tuple(kept.get(slot) or next(spares) for slot in slots), origin=(0, 0, 0))


def _place_box(room: Room, previous: Placement | None) -> Placement | None:
    before = previous.chips if previous else {}

    def preference(choice: tuple[str, Box]) -> tuple[int, bool, int, int]:
        unit, box = choice
        kept_chips = (before.get(unit, 0) & box.mask).bit_count()
        return (
            -kept_chips,
            unit not in before,
            _gap_around(room, unit, box),
            room.open_chips(unit).bit_count(),
        )

    best = min(_candidate_boxes(room), key=preference, default=None)
    return Placement(room.shape, (best[0],), best[1].origin) if best else None


def _candidate_boxes(room: Room) -> Iterator[tuple[str, Box]]:
    """Every open box, but from only one untouched unit, since the others are no better."""
    offered_untouched = False
    for unit in (unit for pod in room.pods for unit in room.unfilled_units(pod)):
        if room.is_pristine(unit) and unit not in room.seeker.held:
            if offered_untouched:
                continue
            offered_untouched = True
        yield from ((unit, box) for box in room.open_boxes(unit))


def _gap_around(room: Room, unit: str, box: Box) -> int:
    """How many larger partitions this box would spoil. Filling the tightest gap keeps whole cubes free."""
    model = room.shape.model
    spoiled = 0
    for size in model.partitions[model.partitions.index(room.shape.box) + 1 :]:
        origin = tuple(at - at % side for at, side in zip(box.origin, size, strict=True))
        if not room.is_open(unit, model.grid.mask(origin, size)):
            break
        spoiled += 1
    return spoiled
