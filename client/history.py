"""Reading the past: the fleet at an earlier position, and the causes of a present state."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from ..adapters.journal import Journal
from ..domain.errors import InvalidRequest, NotFound, suggestion
from ..domain.events import Record
from ..domain.fleet import Fleet
from ..domain.hardware.parts import find_part
from ..domain.slices.fold import replay
from ..domain.text import as_utc, parse_time, quoted
from ..domain.views import EventView, view_event, view_slices

LONGEST_CHAIN = 1_000


@dataclass(frozen=True, slots=True)
class Explanation:
    name: str
    state: str | None
    """None for hardware, and for a slice that was only ever refused."""
    reason: str
    events: list[EventView]
    """From the first cause to the latest effect."""


def fleet_at(journal: Journal, at: int | datetime | str | None) -> Fleet:
    if at is None:
        return journal.current()
    if isinstance(at, str):
        digits = at.strip().removeprefix("-")
        is_position = digits.isascii() and digits.isdigit() and len(digits) < 30
        at = int(at) if is_position else parse_time(at, datetime.now(UTC))
    if isinstance(at, datetime):
        return journal.at(journal.store.position_at(as_utc(at)))
    head = journal.store.head()
    if not 0 <= at <= head:
        raise InvalidRequest(f"The log has no position {at}: it runs from 0 to {head}.")
    return journal.at(at)


def subject_named(fleet: Fleet, name: str) -> str:
    """A part's id in its one spelling. Any other name stays as it is."""
    if name not in fleet.slices:
        with suppress(InvalidRequest):
            return find_part(fleet.hardware.pods, name).id
    return name.encode(errors="replace").decode()


def explain(journal: Journal, name: str) -> Explanation:
    fleet = journal.current()
    subject = subject_named(fleet, name)
    last = journal.store.find_last(subject)
    if last is None:
        raise NotFound(f"The log has no event about {quoted(subject)}.{suggestion(subject, fleet.slices)}")
    states = [slice_ for _, slice_ in replay(journal.life(subject)) if slice_]
    if not states:
        return Explanation(subject, None, last.event.summary(), _chain(journal, last.position))
    view = view_slices(fleet, states[-1:])[0]
    return Explanation(subject, view.state, view.reason, _chain(journal, states[-1].position))


def _chain(journal: Journal, position: int | None) -> list[EventView]:
    chain: list[Record] = []
    while position is not None and len(chain) < LONGEST_CHAIN:
        chain += journal.store.read(position - 1, limit=1)
        position = chain[-1].cause
    return [view_event(record) for record in reversed(chain)]
