"""`clock advance` on a real stack. It has one of its own, since a clock cannot be put back."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from temporalio.worker import Replayer

from slicewright.activities import clock_log
from slicewright.activities.conventions import DATA_CONVERTER
from slicewright.client import InvalidRequest, OperationFailed, WaitTimedOut
from slicewright.workflows.driver import MAX_HISTORY_EVENTS
from slicewright.workflows.registry import WORKFLOWS, sandbox
from tests.support.live import PATIENCE_SECONDS, live_stack, until

pytestmark = pytest.mark.slow
HOUR = timedelta(hours=1)


@pytest.fixture(scope="module")
async def own_stack(temporal_binary, tmp_path_factory):
    async with live_stack(tmp_path_factory.mktemp("home")) as live:
        yield live


@pytest.fixture
async def live(own_stack):
    async with own_stack.checked():
        yield own_stack


async def advance(live, duration):
    return await live.client.clock.advance(duration, timeout=PATIENCE_SECONDS)


async def hours_of(live, start, subject):
    return [(event.type, round((event.time - start) / HOUR, 1)) for event in await live.events(subject)]


async def test_a_window_and_a_fault_within_the_span_happen_in_order_at_their_own_times(live):
    (cube,) = (await live.slices.create("s", "v5p", "4x4x4")).cubes
    before = await live.client.clock.get()
    await live.client.maintenance.schedule(cube, before.time + HOUR, duration=HOUR)
    await live.faults.inject("cube", "v4-p0-c001", after=3 * HOUR)
    handle = await live.client.clock.start_advance("4h")
    after = await live.client.clock.follow(handle, timeout=PATIENCE_SECONDS)
    assert await hours_of(live, before.time, cube) == [
        *(("MaintenanceScheduled", 0), ("MaintenanceFellDue", 1), ("MaintenanceStarted", 1), ("MaintenanceEnded", 2))
    ]
    assert await hours_of(live, before.time, "v4-p0-c001") == [("HardwareFailed", 3)]
    moved = await live.slices.get("s")
    assert (moved.state, cube in moved.cubes, after.unfinished) == ("ACTIVE", False, [])
    assert after.offset_seconds - before.offset_seconds == pytest.approx(4 * 3_600, abs=1e-6)
    replayer = Replayer(workflows=WORKFLOWS, workflow_runner=sandbox(), data_converter=DATA_CONVERTER)
    await replayer.replay_workflow(await handle.fetch_history())


async def serving(live, size):
    for name in ("v1", "v2"):
        await live.client.templates.create(name, "ct6e-standard-4t", labels={"release": name})
    await live.groups.create("g", "v1", size)


async def test_each_wave_of_a_rollout_waits_out_its_minimum_ready_time(live):
    await serving(live, 3)
    await live.groups.accepted(
        await live.groups.start_update("g", "v2", max_surge=1, max_unavailable=0, min_ready_seconds=3_000)
    )

    async def old_vms():
        return sum(vm["version"]["instanceTemplate"].endswith("v1") for vm in await live.groups.instances("g"))

    await advance(live, "40m")
    assert await old_vms() == 3
    await advance(live, "70m")
    assert await old_vms() == 1
    await advance(live, "1h")
    assert (await live.groups.get("g"))["status"]["isStable"]


async def test_a_group_shrinks_once_its_stabilisation_period_is_over(live):
    await serving(live, 1)
    await live.groups.autoscale("g", minimum=1, maximum=4, target=1, stabilization_seconds=600)
    await live.groups.set_load("g", 3)
    await live.groups.set_load("g", 1)
    await advance(live, "5m")
    assert len(await live.groups.instances("g")) == 3
    await advance(live, "5m")
    assert len(await live.groups.instances("g")) == 1


async def test_advances_at_the_same_time_add_up(live):
    before = await live.client.clock.get()
    await asyncio.gather(advance(live, "1h"), advance(live, HOUR), advance(live, 3_600), advance(live, 0))
    assert (await live.client.clock.get()).offset_seconds - before.offset_seconds == pytest.approx(3 * 3_600)


async def test_a_run_that_is_repeated_or_continued_moves_the_clock_once(live):
    before = await live.client.clock.get()
    for hours in range(1, MAX_HISTORY_EVENTS + 10):
        await live.faults.inject("cube", "v4-p0-c000", after=hours * HOUR)
    for _ in range(2):
        handle = await live.start("AdvanceClock", {"seconds": 600 * 3_600, "request_id": "once"})
        await handle.result()
        assert (await handle.describe()).run_id != handle.first_execution_run_id
        assert (await live.client.clock.get()).offset_seconds - before.offset_seconds == pytest.approx(600 * 3_600)


async def test_the_clock_waits_for_the_fabric_until_the_work_is_stuck(live, monkeypatch):
    monkeypatch.setattr(clock_log, "PATIENCE", HOUR)
    await live.hold("start")
    await live.slices.start_create("s", "v5p", "4x4x4")
    await live.held("start")
    before = await live.client.clock.get()
    handle = await live.client.clock.start_advance("1m")
    with pytest.raises(WaitTimedOut, match="goes on moving the clock"):
        await live.client.clock.follow(handle, timeout=0.3)
    await handle.cancel()
    with pytest.raises(OperationFailed, match="ended early"):
        await live.client.clock.follow(handle, timeout=PATIENCE_SECONDS)
    assert (await live.client.clock.get()).offset_seconds == before.offset_seconds
    monkeypatch.setattr(clock_log, "PATIENCE", timedelta(0))
    after = await advance(live, "1m")
    assert (after.unfinished, round(after.offset_seconds - before.offset_seconds)) == (["s"], 60)
    await live.release("start")


@pytest.mark.parametrize("duration", ["soon", "-1h", -1, float("nan"), "4000d"])
async def test_a_bad_duration_is_refused(own_stack, duration):
    with pytest.raises(InvalidRequest, match="duration"):
        await advance(own_stack, duration)


async def test_maintenance_ends_although_the_log_was_stamped_a_day_ahead(temporal_binary, tmp_path):
    async with live_stack(tmp_path) as live:
        await live.client.maintenance.run("v4-p0-c000", duration=2)
        # This is what one write did in 0.1.0, if the worker's clock was a day ahead.
        with closing(sqlite3.connect(tmp_path / "events.db")) as connection, connection:
            connection.execute("UPDATE events SET time_us = time_us + 86400000000")

        async def is_over():
            return not await live.client.maintenance.list()

        await until(is_over)
        assert (await live.client.clock.get()).offset_seconds == pytest.approx(86_400, abs=PATIENCE_SECONDS)


def test_the_command_and_the_fixture_move_one_clock(slicewright_stack, cli):
    assert slicewright_stack.advance("4h").offset_seconds == 4 * 3_600
    cli("maintenance schedule tpu7x-p0-c001 --in 1h --duration 1h")
    assert [window["state"] for window in cli.json("maintenance list")] == ["SCHEDULED"]
    assert cli.json("clock advance 90m")["offset_seconds"] == 5.5 * 3_600
    assert [window["state"] for window in cli.json("maintenance list")] == ["RUNNING"]
    assert "maintenance is over" in cli("clock advance 30m").stderr
    assert "6:00:00 ahead" in cli("clock get").stdout
    assert "is not a duration" in cli("clock advance later", status=2).stderr


async def test_the_fixture_advances_within_an_async_test(slicewright_stack):
    assert slicewright_stack.advance(60).offset_seconds == (await slicewright_stack.client.clock.get()).offset_seconds
    assert (await slicewright_stack.client.clock.advance(60)).offset_seconds == 120
