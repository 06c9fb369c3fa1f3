"""A full disk, a corrupt snapshot and the loss of Temporal's database, each met by a real worker in mid-change."""

import asyncio
import resource
import sys
from datetime import timedelta

import pytest
from temporalio.client import WorkflowExecutionStatus

from slicewright.activities.log_writer import LogWriter
from slicewright.adapters.event_store.snapshots import restore_snapshot, take_snapshot
from slicewright.workers import watcher
from tests.chaos import operations as ops
from tests.chaos.aftermath import findings_after
from tests.chaos.audit import facts_of
from tests.chaos.caller import Caller
from tests.chaos.mix import groundwork
from tests.chaos.rig import open_rig
from tests.support.live import until
from tests.support.manifests import job, tpus

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def rig(temporal_binary, tmp_path_factory):
    async with open_rig(tmp_path_factory.mktemp("disasters"), "sqlite", workers=1, time_scale=0) as opened:
        await asyncio.gather(*map(Caller(opened.connection).send, groundwork(opened.folder)))
        yield opened


@pytest.fixture
def caller(rig):
    return Caller(rig.connection)


async def hold_before_their_vms_start(rig, caller, *operations):
    await rig.client.faults.inject("command", "start", effect="stall")
    await asyncio.gather(*map(caller.send, operations))
    await until(lambda: rig.connection.fabric.faults()[0].hits >= len(operations))


def all_are_active(rig, count):
    return [slice_.state for slice_ in rig.connection.journal.current().slices.values()] == ["ACTIVE"] * count


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a process that is already running")
async def test_a_full_disk_delays_changes_and_fails_none(rig, caller):
    (worker,), store = rig.workers, rig.connection.journal.store
    await hold_before_their_vms_start(rig, caller, ops.create_slice("begun", "4x4x8"))
    head, limits = store.head(), worker.process.rlimit(resource.RLIMIT_FSIZE)
    # Less than one page of either database, but enough for the worker to say so before its own log is full too.
    worker.process.rlimit(resource.RLIMIT_FSIZE, (4_096, limits[1]))
    try:
        await rig.client.faults.clear("command", "start")
        sending = asyncio.create_task(caller.send(ops.create_slice("later", "4x4x4")))
        await until(
            lambda: all(f"{name}.db cannot be used for now" in worker.output() for name in ("events", "fabric"))
        )
        assert (store.head(), sending.done()) == (head, False)
    finally:
        worker.process.rlimit(resource.RLIMIT_FSIZE, limits)
    await sending
    await until(lambda: all_are_active(rig, 2))
    assert await findings_after(rig, caller) == []


async def test_a_worker_that_starts_on_a_corrupt_snapshot_finishes_the_work_from_the_log(rig, caller):
    (worker,), journal = rig.workers, rig.connection.journal
    await hold_before_their_vms_start(rig, caller, ops.create_slice("s", "4x4x8"))
    worker.kill()
    good = take_snapshot(journal.current())
    journal.store.save_snapshot(good._replace(data=good.data[:-100] + bytes(100)))
    assert restore_snapshot(journal.store.load_snapshot()) is None
    await rig.client.faults.clear("command", "start")
    worker.start()
    await until(lambda: all_are_active(rig, 1))
    assert await findings_after(rig, caller) == []


async def test_slices_groups_and_workloads_converge_on_the_log_alone_when_temporal_loses_all(rig, caller):
    journal = rig.connection.journal
    await caller.send(ops.create_group("g", "v1", 2))
    await until(lambda: all_are_active(rig, 2))
    workload = ops.apply_manifests(ops.read_manifests(rig.folder, job("w", 16, tpus("4x4x4"))))
    await hold_before_their_vms_start(
        rig, caller, ops.update_group("g", "v2"), ops.create_slice("s", "4x4x8"), workload
    )

    await rig.temporal.stop()
    files = list(rig.folder.glob("temporal/temporal.db*"))
    assert files
    for path in files:
        path.unlink()
    await rig.client.faults.clear("command", "start")
    await rig.temporal.start()

    group = await rig.client.groups.wait("g", version_target_reached=True, timeout=90)
    await until(lambda: all_are_active(rig, 4))
    assert (group["status"]["slicewright"]["upToDate"], facts_of(journal.current())["template of g"]) == (2, "v2")
    assert (await rig.client.workloads.get("w")).state == "RUNNING"
    assert await findings_after(rig, caller) == []


async def test_a_reconciler_that_no_worker_can_advance_makes_way_for_a_new_run(rig, monkeypatch):
    monkeypatch.setattr(watcher, "RECONCILE_ID", "stuck")
    monkeypatch.setattr(watcher, "TASK_QUEUE", "served-by-nobody")
    monkeypatch.setattr(watcher, "RECONCILE_TIMEOUT", timedelta(seconds=1))
    temporal = (await rig.connection.launcher()).temporal
    writer = LogWriter(rig.connection.journal, rig.connection.fabric, None)
    await watcher.Watcher(temporal, writer, timedelta(seconds=1))._reconcile()

    async def has_timed_out():
        return (await temporal.get_workflow_handle("stuck").describe()).status is WorkflowExecutionStatus.TIMED_OUT

    await until(has_timed_out)
