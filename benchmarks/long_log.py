"""Homes with logs of any length and the same fleet: some slices that stay, and others that come and go."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from uuid import uuid4

from msgspec.structs import astuple

from slicewright.adapters.home import Home
from slicewright.domain.controllers.decide import Decider, decide
from slicewright.domain.controllers.slices.inputs import CreateRequest, SliceRequest
from slicewright.domain.controllers.slices.progress import WorkReport, record_work
from slicewright.domain.controllers.slices.requests import request_create, request_delete
from slicewright.domain.core.events import Author, Record
from slicewright.domain.hardware.delays import Delays
from slicewright.domain.hardware.pods import default_pods
from slicewright.domain.model.fleet import Fleet
from slicewright.domain.model.inventory.events import PodAdded
from slicewright.domain.model.transaction import Transaction

RESIDENT_SLICES = 20
EVENTS_AN_APPEND = 5_000
START = datetime(2026, 1, 1, tzinfo=UTC)


def write_home(path: Path, events: int) -> Home:
    home, records = Home(path).prepared(), history(events)
    with closing(home.create_stores()) as stores:
        while batch := list(islice(records, EVENTS_AN_APPEND)):
            stores.journal.store.append(batch)
        fleet = stores.journal.current()  # The first fold of a log stores its checkpoints.
        stores.fabric.install(list(fleet.hardware.sites.values()), Delays())
    return home


def history(events: int) -> Iterator[Record]:
    """The deciders write one slice's life, which is then repeated under new names, generations and ids."""
    transaction = Transaction(Fleet(), START, Author())
    for pod in default_pods():
        transaction.emit(PodAdded(pod))
    for number in range(RESIDENT_SLICES):
        create_slice(transaction, f"resident-{number}")
    founded, generation = transaction.fleet.position, transaction.fleet.generation
    create_slice(transaction, "passing")
    _carry_out(
        transaction, "passing", lambda transaction: request_delete(transaction, SliceRequest(name="passing"), "delete")
    )
    life, generations = transaction.records[founded:], transaction.fleet.generation - generation
    yield from transaction.records[:founded]
    for number in count():
        shift, name, author = number * len(life), f"passing-{number}", Author()
        for position, _, event, _, cause, request_id in map(astuple, life):
            if position + shift > events:
                return
            if request_id:
                author = Author(f"request/{name}/{uuid4().hex[:12]}", str(uuid4()))
            renewed = {"generation": event.generation + number * generations} if hasattr(event, "generation") else {}
            yield Record(
                position + shift,
                START + timedelta(seconds=position + shift),
                replace(event, name=name, **renewed),
                author,
                cause and cause + shift,
                request_id and author.run_id,
            )


def create_slice(transaction: Transaction, name: str, topology: str = "4x4x8") -> None:
    request = CreateRequest.of(name=name, accelerator="tpu7x", topology=topology)
    _carry_out(transaction, name, lambda transaction: request_create(transaction, request, f"create-{name}"))


def _carry_out(transaction: Transaction, name: str, request: Decider) -> None:
    decide(transaction, request)
    decide(
        transaction,
        lambda transaction: record_work(transaction, name, WorkReport(transaction.slice(name).generation, "done")),
    )
