"""Fixed wiring, as a fleet without optical switches has it. Only simulations ask for it, as their baseline."""

from dataclasses import dataclass
from functools import cache

from .pods import TpuPod


@dataclass(frozen=True, slots=True)
class Blocks:
    """Fixed wiring, under which a slice of n cubes can only be on cubes 0 to n-1, or n to 2n-1, and so on."""

    spans: tuple[tuple[str, int, int], ...] | None = None
    """Each span of a static pool is a pod, a first cube, and the cube after the last. None means all of every pod."""

    def units_in(self, pod: TpuPod) -> tuple[str, ...]:
        return pod.units if self.spans is None else _units_in(self.spans, pod)

    def in_pod(self, pod: TpuPod, cubes: int) -> list[tuple[str, ...]]:
        units = self.units_in(pod)
        return [units[first : first + cubes] for first in range(0, len(units) - cubes + 1, cubes)]


@cache
def _units_in(spans: tuple[tuple[str, int, int], ...], pod: TpuPod) -> tuple[str, ...]:
    return tuple(unit for name, first, stop in spans if name == pod.id for unit in pod.units[first:stop])
