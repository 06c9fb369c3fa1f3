"""Stretches of the log for a page, each event with its cause, and their runs in Temporal's UI."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, urlencode

from ...domain.core.events import Author, Event, Record
from .moment import Moment


class Entry(NamedTuple):
    record: Record
    cause: Record | None


class Story(NamedTuple):
    entries: list[Entry]
    """The latest entry comes first."""
    older: str | None
    latest: str | None


def story_of(moment: Moment, subject: str | None, size: int, keeps: Callable[[Event], bool] = lambda _: True) -> Story:
    """Read one page of the log. Pages go by position, so that new events do not shift them.

    `keeps` tells the subject's events from those of other things with the same name.
    """
    store, position = moment.journal.store, moment.fleet.position
    end = max(0, min(moment.number("before", position + 1) - 1, position))
    if subject is None:
        start = max(0, end - size - 1)
        records = store.read(start, limit=end - start)[::-1]
    else:
        records = list[Record]()
        while len(records) <= size and (found := store.find_last(subject, up_to=end)):
            records += [found] if keeps(found.event) else []
            end = found.position - 1
    known = {record.position: record for record in records}
    entries = [
        Entry(record, (known.get(record.cause) or moment.record(record.cause)) if record.cause else None)
        for record in records[:size]
    ]
    older = moment.here(before=records[size - 1].position) if records[size:] else None
    return Story(entries, older, moment.here(before=None) if "before" in moment.query else None)


def first_of_each_run(records: Iterable[Record]) -> list[Record]:
    """Return the first record that each workflow run wrote, with the latest run first."""
    firsts: dict[Author, Record] = {}
    for record in records:
        if record.author.workflow_id:
            firsts.setdefault(record.author, record)
    return list(reversed(firsts.values()))


@dataclass(frozen=True)
class TemporalUi:
    url: str
    namespace: str

    def run(self, workflow_id: str, run_id: str = "") -> str:
        return f"{self._workflows}/{quote(workflow_id, safe='')}" + (f"/{quote(run_id, safe='')}" if run_id else "")

    def search(self, attribute: str, value: str) -> str:
        return self._listing(f'{attribute}="{value}"')

    def requests(self) -> str:
        """Return the URL that lists all workflows but the reconciler's, whose many short runs would bury the others."""
        return self._listing('WorkflowType!="Reconcile"')

    def _listing(self, query: str) -> str:
        return f"{self._workflows}?{urlencode({'query': query})}"

    @property
    def _workflows(self) -> str:
        return f"{self.url.rstrip('/')}/namespaces/{quote(self.namespace, safe='')}/workflows"
