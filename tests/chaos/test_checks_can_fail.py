"""Each defence is taken out in turn, and the chaos run's own audit has to notice.

The real activities run on real stores, but in an order that the test sets, with no Temporal.
"""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from msgspec import structs
from temporalio.testing import ActivityEnvironment

from slicewright.activities.fabric_commands import FabricCommands
from slicewright.activities.log_writer import LogWriter
from slicewright.activities.slice_log import SliceLog
from slicewright.activities.slice_steps import RecordWorkInput
from slicewright.adapters.event_store.sql import SqlEventStore
from slicewright.adapters.fabric.faults import Effect, FabricCommand, Fault
from slicewright.adapters.fabric.machinery import Machinery
from slicewright.adapters.home import Home
from slicewright.adapters.journal import Journal
from slicewright.domain.controllers.slices.requests import request_create
from slicewright.domain.core.events import Author
from slicewright.domain.hardware.delays import Delays
from slicewright.domain.model.inventory.events import PodAdded
from slicewright.domain.model.kubernetes.events import WorkloadAdmitted
from slicewright.domain.model.slices.desired_state import desired_state_of
from tests.chaos.audit import (
    MANY_REQUESTS,
    audit,
    check_every_position,
    check_settled,
    check_some_were_accepted,
    outcomes_of_changes,
)
from tests.chaos.caller import Receipts
from tests.chaos.operations import create_slice, delete_slice
from tests.support.manifests import WorkloadWorld, gpus, job, queue
from tests.support.world import pods


class NoDrivers:
    async def wake(self, driver, generation):
        pass


class Bench:
    def __init__(self, home, stores):
        self.home, self.journal, self.fabric = home, stores.journal, stores.fabric
        self.commands = FabricCommands(self.fabric)
        self.receipts = Receipts()
        self._log = SliceLog(LogWriter(self.journal, self.fabric, NoDrivers()))
        sites = pods(("v5p", 2))
        self.fabric.install(sites, Delays().scaled(0))
        self.journal.write(Author(), lambda transaction: [transaction.emit(PodAdded(pod)) for pod in sites])

    async def submit(self, operation):
        self.receipts.sent[operation.id] = operation
        step = {"CreateSlice": self._log.request_create, "DeleteSlice": self._log.request_delete}[operation.workflow]
        await ActivityEnvironment().run(step, operation.request)
        self.receipts.acknowledged.append(self.journal.request(operation.id))

    async def drive(self, operation):
        """Return the target that it sent, if there was work."""
        slice_ = self.journal.current().slices.get(operation.request.name)
        if slice_ is None or not slice_.has_fabric_work:
            return None
        report = await self.commands.reach(desired_state_of(slice_))
        await ActivityEnvironment().run(self._log.record_work, RecordWorkInput(slice_.name, operation.id, report))
        return desired_state_of(slice_)

    async def carry_out(self, operation):
        await self.submit(operation)
        return await self.drive(operation)

    def findings(self):
        return audit(self.journal.store, self.fabric, self.receipts)


@pytest.fixture
def bench(tmp_path):
    home = Home(tmp_path)
    with closing(home.create_stores()) as stores:
        yield Bench(home, stores)


async def a_thawed_worker_forms_a_deleted_slice(bench):
    target = await bench.carry_out(create_slice("s", "4x4x4"))
    await bench.carry_out(delete_slice("s"))
    await bench.commands.reach(target)


def without_the_generation_fence(bench, monkeypatch):
    load = Machinery.__init__

    def load_and_forget(self, *arguments):
        load(self, *arguments)
        for unit in self.units.values():
            unit.port_generation, unit.chips_by_generation = 0, {}

    monkeypatch.setattr(Machinery, "__init__", load_and_forget)


async def two_workers_decide_on_the_same_state(bench):
    first, second = create_slice("first", "4x4x4"), create_slice("second", "4x4x4")
    bench.receipts.sent |= {first.id: first, second.id: second}
    rivals = [Journal(bench.journal.store)]

    def be_overtaken_once(transaction):
        if rivals:
            rivals.pop().write(Author("first"), lambda other: request_create(other, first.request, first.id))
        request_create(transaction, second.request, second.id)

    Journal(bench.journal.store).write(Author("second"), be_overtaken_once)


def without_the_position_check(bench, monkeypatch):
    append = SqlEventStore.append

    def append_at_the_end(self, records):
        append(self, [structs.replace(record, position=at) for at, record in enumerate(records, self.head() + 1)])

    monkeypatch.setattr(SqlEventStore, "append", append_at_the_end)


async def a_creation_is_sent_again_after_the_deletion(bench):
    creation = create_slice("s", "4x4x4")
    for operation in (creation, delete_slice("s"), creation):
        await bench.carry_out(operation)


def without_the_request_index(bench, monkeypatch):
    with closing(sqlite3.connect(bench.home.events)) as database:
        database.executescript(
            "CREATE TABLE bare AS SELECT * FROM events; DROP TABLE events; ALTER TABLE bare RENAME TO events"
        )

    async def submit_unseen(self, handler, request):
        await self.write(lambda transaction: handler.decide(transaction, request, request.request_id))
        return self.journal.request(request.request_id)

    monkeypatch.setattr(LogWriter, "submit", submit_unseen)


CASES = [
    (a_thawed_worker_forms_a_deleted_slice, without_the_generation_fence, "for s, which the log does not have"),
    (two_workers_decide_on_the_same_state, without_the_position_check, "have two owners"),
    (a_creation_is_sent_again_after_the_deletion, without_the_request_index, "took effect 2 times"),
]


@pytest.mark.parametrize("mishap", [mishap for mishap, _, _ in CASES])
async def test_the_defences_hold(bench, mishap):
    await mishap(bench)
    assert bench.findings() == []


@pytest.mark.parametrize(("mishap", "take_out", "finding"), CASES)
async def test_the_audit_notices_a_missing_defence(bench, monkeypatch, mishap, take_out, finding):
    take_out(bench, monkeypatch)
    await mishap(bench)
    assert finding in "\n".join(bench.findings())


async def test_the_audit_notices_an_acknowledged_request_that_the_log_lost(bench):
    before = bench.journal.store.head()
    await bench.submit(create_slice("s", "4x4x4"))
    with closing(sqlite3.connect(bench.home.events)) as database, database:
        database.execute("DELETE FROM events WHERE position > ?", [before])
    assert "is not there now" in "\n".join(bench.findings())


async def test_the_audit_notices_an_accepted_request_that_had_no_effect(bench):
    await bench.carry_out(create_slice("s", "4x4x4"))
    deletion = delete_slice("s")
    await bench.submit(deletion)
    assert bench.findings() == ["slice s is 4x4x4, but the last accepted request left it gone"]
    assert list(check_settled(bench.journal.current(), bench.fabric.watermark())) == ["s is still DEACTIVATING"]
    await bench.drive(deletion)
    assert bench.findings() == []


async def test_the_audit_notices_a_request_that_was_ignored_although_a_later_one_hides_it(bench):
    creation = create_slice("s", "4x4x4")
    for operation in (creation, delete_slice("s")):
        await bench.carry_out(operation)
    bench.receipts.sent[creation.id] = replace(creation, leaves={"slice s": "4x4x8"})
    assert bench.findings() == ["at position 3, a request did not make slice s 4x4x8"]


async def test_failed_creations_are_counted(bench):
    await bench.carry_out(create_slice("good", "4x4x4"))
    await bench.submit(doomed := create_slice("doomed", "2x2x1"))
    rejection = {"calls_left": 1, "command": FabricCommand.PREFLIGHT, "effect": Effect.REJECT}
    bench.fabric.plan_fault(Fault("command", "preflight", "PLANNED", datetime.now(UTC), **rejection))
    while await bench.drive(doomed):
        pass
    assert bench.findings() == []
    outcomes = outcomes_of_changes(bench.journal, list(bench.journal.records()), bench.receipts)
    assert outcomes == {
        "succeeded": 1,
        "failed": 1,
    }


async def test_the_audit_notices_a_cancelled_workflow_whose_request_stands(bench):
    await bench.carry_out(create_slice("s", "4x4x4"))
    (record,) = bench.receipts.acknowledged
    bench.receipts.cancelled[record.author.workflow_id] = True
    assert "was cancelled, and the request stands" in "\n".join(bench.findings())


async def test_a_kind_of_request_that_is_always_refused_is_noticed(bench):
    def findings():
        return list(check_some_were_accepted(list(bench.journal.records()), bench.receipts))

    for _ in range(MANY_REQUESTS):
        await bench.submit(create_slice("too-large", "4x4x12"))
    assert (bench.findings(), findings()) == ([], [f"none of the {MANY_REQUESTS} CreateSlice requests was accepted"])
    await bench.carry_out(create_slice("s", "4x4x4"))
    assert findings() == []


def test_the_audit_notices_quota_that_is_handed_out_twice(tmp_path):
    world = WorkloadWorld(tmp_path)
    world.apply(*queue("q", 8), job("a", 1, gpus(), "q"))
    assert list(check_every_position(world.records, Receipts())) == []

    def doubled(record):
        """A transaction refuses a second admission, so the first is forged to take the quota twice."""
        if not isinstance(record.event, WorkloadAdmitted):
            return record
        admission = replace(record.event.admission, quota=record.event.admission.quota * 2)
        return structs.replace(record, event=WorkloadAdmitted(record.event.key, admission))

    (finding,) = check_every_position(map(doubled, world.records), Receipts())
    assert finding.endswith("q uses more nvidia.com/gpu than its quota")


def test_what_waits_for_room_and_says_so_has_settled(tmp_path):
    world = WorkloadWorld(tmp_path, ("v5p", 1))
    world.create("s", "v5p", "4x4x4")
    world.start_create("queued", "v5p", "4x4x4", queue=True)
    world.apply(*queue("q", 8), job("a", 2, gpus(), "q"))
    assert list(check_settled(world.fleet, world.inventory().watermark)) == []
    world.fleet.cluster.workloads["default/Job/a"].waiting_for = ""
    assert list(check_settled(world.fleet, world.inventory().watermark)) == ["default/Job/a is still PENDING"]
