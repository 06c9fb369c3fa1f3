"""The same events in the `eventsourcing` library, with its SQLite store and its default JSON transcoder."""

import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate

from slicewright.adapters.event_store.codec import Codec
from slicewright.adapters.event_store.protocol import PAGE_SIZE
from slicewright.domain.core.events import Record


class Subject(Aggregate):
    """An aggregate that only keeps each event's fields, which is less work than slicewright's fold does."""

    class Begun(Aggregate.Created):
        fields: dict[str, Any]

    class Changed(Aggregate.Event):
        fields: dict[str, Any]

        def apply(self, aggregate: "Subject") -> None:
            aggregate.fields.update(self.fields)

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = dict(fields)


def open_library(path: Path) -> Application:
    return Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)})


def fill(library: Application, records: Iterable[Record]) -> None:
    codec, subjects = Codec(), list[Subject]()
    for _, life in groupby(records, lambda record: record.event.subject):
        first, *later = (json.loads(codec.encode(record.event)) for record in life)
        subjects.append(Subject(first))
        for fields in later:
            subjects[-1].trigger_event(Subject.Changed, fields=fields)
    library.save(*subjects)


def replay(library: Application) -> int:
    """Replay the whole log in pages, which takes far fewer queries than asking the repository for each aggregate."""
    subjects: dict[UUID, Subject] = {}
    position = 0
    while page := library.recorder.select_notifications(position + 1, PAGE_SIZE):
        for notification in page:
            event = library.mapper.to_domain_event(notification)
            subjects[event.originator_id] = event.mutate(subjects.get(event.originator_id))
        position = page[-1].id
    return position
