"""The few hosts or cores whose wait differs from the rest's.

The wait is that of recv-done. A collective ends everywhere at about the same time. So whoever waits least
arrived last, and kept the others waiting.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import median
from typing import Literal, NamedTuple

from ...core.text import counted, listed
from .combining import combined
from .findings import Finding, Skipped, ms, place_name
from .session import Place, Session
from .summary import Row
from .thresholds import Thresholds

FEWEST_PLACES = 3
Direction = Literal["straggler", "slow-receiver"]
_NEXT_STEPS: dict[Direction, str] = {
    "straggler": "The others wait for it. In the trace viewer, see what it runs before the send: uneven input, a slow "
    "host or a throttled chip. If the same machine is late in another job, have it replaced.",
    "slow-receiver": "Its data arrives late although the others' does not. Check its host's network card, CPU load "
    "and packet loss, and have the host replaced if it stays so.",
}


class Deviation(NamedTuple):
    row: Row
    rest_us: float
    rest_count: int

    @property
    def total_us(self) -> float:
        return abs(self.row.times.recv_done - self.rest_us) * self.row.occurrences


class Outliers:
    def __init__(self, session: Session, thresholds: Thresholds) -> None:
        self._session = session
        self._thresholds = thresholds
        seen: defaultdict[tuple[Direction, Place], list[Deviation]] = defaultdict(list)
        self._late_halves: dict[str, list[Place]] = {}
        for collective in session.collectives:
            rows = session.rows_at[collective.name]
            if late := _late_half(rows, thresholds):
                gap_us = collective.times.recv_done - combined([rows[place] for place in late]).times.recv_done
                if session.percent_of_step(2 * gap_us * collective.occurrences) >= thresholds.straggler_percent:
                    self._late_halves[collective.name] = late
                continue
            for direction, place, deviation in _deviations(rows, thresholds):
                seen[direction, place].append(deviation)
        self._found = {
            key: deviations
            for key, deviations in seen.items()
            if self._percent(key[1], deviations) >= thresholds.straggler_percent
        }

    def unhindered(self, collective: Row) -> Row:
        """Return the collective's row as seen where no outlier adds to the wait.

        What stall is left is the network's.
        """
        rows = self._session.rows_at[collective.name]
        odd = {
            place: direction
            for (direction, place), deviations in self._found.items()
            if any(each.row.name == collective.name for each in deviations)
        }
        odd |= dict.fromkeys(self._late_halves.get(collective.name, ()), "straggler")
        late = [rows[place] for place, direction in odd.items() if direction == "straggler"]
        return combined(late or [row for place, row in rows.items() if place not in odd]) if odd else collective

    def undecided(self) -> Iterator[Skipped]:
        """Report the worst collective in which half of the cores wait far less. Either half may then be at fault."""
        for name, late in list(self._late_halves.items())[:1]:
            several = len({place.core for place in self._session.working}) > 1
            names = listed([place_name(place.host, place.core if several else None) for place in late], 8)
            yield Skipped(
                "straggler",
                f"Half wait far less in {name} than the other half, so neither is a minority: {names}. "
                "If they are one slice, the other slice is probably waiting for it.",
            )

    def findings(self) -> Iterator[Finding]:
        """Yield one finding for a host whose cores all deviate alike, and otherwise one for each deviating core."""
        cores_read = Counter(place.host for place in self._session.working)
        cores_found = Counter((direction, place.host) for direction, place in self._found)
        told: set[tuple[Direction, str, int | None]] = set()
        for (direction, place), deviations in sorted(
            self._found.items(), key=lambda item: -self._percent(item[0][1], item[1])
        ):
            core = None if cores_found[direction, place.host] == cores_read[place.host] else place.core
            if (direction, place.host, core) not in told:
                told.add((direction, place.host, core))
                yield self._finding(direction, place, core, deviations)

    def _finding(self, direction: Direction, place: Place, core: int | None, deviations: list[Deviation]) -> Finding:
        worst = max(deviations, key=lambda each: each.total_us)
        percent = self._percent(place, deviations)
        more = f", and likewise in {counted(len(deviations) - 1, 'other collective')}" if deviations[1:] else ""
        times = worst.row.times
        if 2 * (elsewhere_us := times.stall - times.recv_done) > abs(worst.rest_us - times.recv_done):
            more += f". It stalls {ms(elsewhere_us)} in its send, send-done and recv"
        return Finding(
            direction,
            worst.row.name,
            f"{place_name(place.host, core)} waits {ms(times.recv_done)} for {worst.row.name}, against a median "
            f"of {ms(worst.rest_us)} on the other {worst.rest_count}{more}. The gap is {percent:.1f}% of step time.",
            self._thresholds.cite("straggler_ratio", "straggler_percent"),
            _NEXT_STEPS[direction],
            {"wait_ms": times.recv_done / 1e3, "rest_wait_ms": worst.rest_us / 1e3, "step_percent": percent},
            place.host,
            core,
        )

    def _percent(self, place: Place, deviations: list[Deviation]) -> float:
        steps_us = self._session.cores[place].steps_ns / 1e3
        return 100 * sum(each.total_us for each in deviations) / steps_us if steps_us else 0.0


def _late_half(rows: Mapping[Place, Row], thresholds: Thresholds) -> list[Place]:
    """Return the half of the cores that wait far less than the rest, as when one of two slices is late.

    The median then lies in the gap between the halves, so it cannot single out a minority.
    """
    half, is_odd = divmod(len(rows), 2)
    order = sorted(rows, key=lambda place: rows[place].times.recv_done)
    if is_odd:
        return []
    low, high = (rows[place].times.recv_done for place in order[half - 1 : half + 1])
    return sorted(order[:half]) if low * thresholds.straggler_ratio <= high and low < high else []


def _deviations(rows: Mapping[Place, Row], thresholds: Thresholds) -> Iterator[tuple[Direction, Place, Deviation]]:
    if len(rows) < FEWEST_PLACES:
        return
    waits = {place: row.times.recv_done for place, row in rows.items()}
    usual, ratio = median(waits.values()), thresholds.straggler_ratio
    sides: dict[Direction, set[Place]] = {
        "straggler": {place for place, wait in waits.items() if wait * ratio <= usual and wait < usual},
        "slow-receiver": {place for place, wait in waits.items() if wait >= usual * ratio and wait > usual},
    }
    for direction, few in sides.items():
        if few and 2 * len(few) < len(rows):
            rest = [wait for place, wait in waits.items() if place not in few]
            rest_us = median(rest)
            for place in sorted(few):
                yield direction, place, Deviation(rows[place], rest_us, len(rest))
