"""Cancelled writes, and the urgency of repairs."""

import asyncio
import threading
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from temporalio import activity
from temporalio.common import Priority
from temporalio.testing import ActivityEnvironment

from slicewright.activities import log_writer
from slicewright.activities.conventions import URGENT
from slicewright.activities.drivers import Drivers
from slicewright.activities.log_writer import LogWriter
from slicewright.activities.urgency import is_urgent
from slicewright.adapters.fleet_file import FleetPlan
from slicewright.adapters.home import Home
from slicewright.adapters.settings import Settings
from slicewright.domain.controllers.wakeups import pending_work
from slicewright.workers.stack import StackOptions, prepare_stores
from tests.support.groups import GroupWorld
from tests.support.live import PATIENCE_SECONDS, until
from tests.support.world import pods


@pytest.fixture
def held(tmp_path):
    """A writer whose decisions wait until they are released."""
    with closing(prepare_stores(Home(tmp_path).prepared(), Settings(), StackOptions(FleetPlan(pods("v6e"))))) as stores:
        writer, released, begun = LogWriter(stores.journal, stores.fabric, AsyncMock()), threading.Event(), []

        def write(name, workflow="CreateSlice"):
            def decider(_):
                begun.append(name)
                assert released.wait(PATIENCE_SECONDS)

            environment = ActivityEnvironment()
            environment.info = replace(environment.info, workflow_type=workflow)
            return asyncio.create_task(environment.run(writer.write, decider))

        yield SimpleNamespace(write=write, begun=begun, release=released.set, wake=writer.drivers.wake)
        released.set()


async def test_a_cancelled_write_wakes_its_workflows_if_it_had_begun_and_is_dropped_if_not(held, monkeypatch):
    monkeypatch.setattr(log_writer, "workflows_to_wake", lambda *_: {"driver": 1})
    writes = [held.write("running"), held.write("waiting"), held.write("queued", "RepairSlice")]
    await until(lambda: held.begun)
    for write in writes:
        write.cancel()
    await asyncio.wait(writes)
    held.release()
    await held.write("later")
    assert (held.begun, held.wake.await_count) == (["running", "later"], 2)


@pytest.mark.slow
async def test_the_decisions_of_a_workflow_of_urgent_priority_are_urgent(live, monkeypatch):
    seen = set()
    monkeypatch.setattr(log_writer, "is_urgent", lambda: seen.add((activity.info().workflow_id, is_urgent())))
    for name, priority in {"urgent": URGENT, "ordinary": Priority.default}.items():
        request = {"name": name, "accelerator": "v5p-8"}
        await live.plain.execute_workflow("CreateSlice", request, id=name, task_queue="slicewright", priority=priority)
    assert seen - {("reconcile", True)} == {("urgent", True), ("ordinary", False)}


async def test_a_group_that_repairs_a_vm_is_started_first_and_at_urgent_priority():
    world, temporal = GroupWorld(), AsyncMock()
    world.group(1, name="broken")
    (slice_,) = world.fleet.slices.values()
    world.group(1, name="a-new-one", settle=False)
    world.break_(world.get(slice_.name).hosts[0])
    world.write()
    pending = [replace(work, driver=None) for work in pending_work(world.fleet, world.now, timedelta(0))]
    await Drivers(temporal).ensure_drivers(sorted(pending, key=lambda work: work.workflow_id))
    started = [(call.args[1]["name"], call.kwargs["priority"]) for call in temporal.start_workflow.await_args_list]
    assert started == [("broken", URGENT), ("a-new-one", Priority.default)]
