from datetime import UTC, datetime, timedelta

import pytest

from slicewright.client import Conflict, DoesNotFit, WaitTimedOut
from tests.support.live import activity_summaries, until


async def test_a_fault_starts_a_repair_by_itself_and_why_leads_back_to_it(live):
    before = await live.slices.create("s", "v5p", "4x4x8")
    position = (await live.client.state()).position
    await live.faults.inject("host", before.hosts[0])

    after = await live.slices.wait("s", "ACTIVE")

    assert after.hosts[16:] == before.hosts[16:]
    assert after.cubes[0] not in before.cubes
    run = await live.driver("s")
    await run.result()
    shown, what = await run.describe(), f"{before.hosts[0]} failed; {after.cubes[0]} in place of {before.cubes[0]}"
    assert (shown.workflow_type, await shown.static_summary()) == (
        "RepairSlice",
        f"Repair s: {what}".replace("; ", "; first plan: "),
    )
    assert (await activity_summaries(run))[-1] == f"Repair: Start 32 VMs ({what})"
    chain = (await live.client.why("s")).events
    assert (chain[0].type, chain[0].subject, chain[-1].type) == ("HardwareFailed", before.hosts[0], "SliceActivated")
    assert [event.cause for event in chain] == [None, *(event.position for event in chain[:-1])]
    assert before in (await live.client.state(position)).slices
    assert before in (await live.client.state(chain[0].time - timedelta(microseconds=1))).slices
    during = await live.client.state(chain[-2].position)
    assert {vm.status for vm in during.vms if vm.slice == "s"} == {"REPAIRING"}


async def test_a_fault_can_be_planned_for_later(live):
    before = await live.slices.create("s", "v6e", "4x4")
    fault = await live.faults.inject("host", before.hosts[0], after=0.3)
    await live.slice_when("s", lambda now: now.state == "ACTIVE" and now.hosts != before.hosts)
    assert (await live.client.why("s")).events[0].time >= fault.due_at


async def test_faults_on_a_survivor_and_on_the_spare_during_a_repair(live):
    before = await live.slices.create("s", "v5p", "4x4x8")
    await live.hold("start")
    await live.faults.inject("host", before.hosts[0])
    await live.held("start")
    spare, survivor = (await live.slices.get("s")).cubes
    await live.faults.inject("cube", spare)
    await live.faults.inject("link", f"{survivor}-s05p")

    assert set((await live.slices.wait("s", "ACTIVE")).cubes) == {"v5p-p0-c004", "v5p-p0-c005"}


async def test_with_no_spare_it_waits_says_so_and_goes_on_ahead_of_new_requests(live):
    before = await live.slices.create("s", "v4", "4x4x4")
    await live.slices.create("holder", "v4", "4x4x4")
    await live.slices.accepted(await live.slices.start_create("queued", "v4", "4x4x4", queue=True))
    await live.faults.inject("cube", before.cubes[0])
    repair = await live.driver("s")
    assert "waiting for spare capacity" in (await repair.query("progress"))["reason"]
    with pytest.raises(WaitTimedOut, match="It is REACTIVATING: waiting for spare capacity"):
        await live.slices.wait("s", "ACTIVE", timeout=0)

    follower = await live.slices.start_repair("s")
    await live.slices.accepted(follower)

    await live.slices.delete("holder")

    await follower.result()
    assert any(
        [
            event.HasField("workflow_execution_signaled_event_attributes")
            async for event in follower.fetch_history_events()
        ]
    )

    assert (await repair.result())["cubes"] == ["v4-p0-c001"]
    assert (await live.slices.get("queued")).state == "PENDING"
    await live.faults.clear("cube", before.cubes[0])
    await live.slices.wait("queued", "ACTIVE")


async def test_a_failed_slice_is_repaired_only_on_request(live):
    before = await live.slices.create("s", "v5p", "2x2x2", repair="none")
    assert await live.slices.repair("s") == before
    await live.faults.inject("host", before.hosts[0])
    assert (await live.slices.wait("s", "FAILED")).hosts == before.hosts
    await live.verify()
    assert before.hosts[0] not in (await live.slices.repair("s")).hosts


async def test_a_switch_fault_degrades_until_it_clears(live):
    before = await live.slices.create("s", "v4", "4x4x4")
    await live.faults.inject("switch", "v4-p0-s17")
    assert "v4-p0-s17" in (await live.slices.wait("s", "ACTIVE_DEGRADED")).reason
    await live.faults.clear("switch", "v4-p0-s17")
    assert await live.slices.wait("s", "ACTIVE") == before


async def test_only_a_spot_slice_is_preempted_and_it_stays_failed(live):
    await live.slices.create("s", "v6e", "2x4", spot=True)
    with pytest.raises(Conflict, match="not a Spot slice"):
        await live.faults.preempt("bystander")
    await live.faults.preempt("s")
    await live.slices.wait("s", "FAILED")
    with pytest.raises(Conflict, match="stays FAILED"):
        await live.slices.repair("s")
    assert [vm.status for vm in await live.holdings("s")] == ["TERMINATED"]


async def test_a_drain_waits_until_the_cube_is_empty(live):
    before = await live.slices.create("s", "v5p", "4x4x8")
    assert (await live.client.hardware.drain(before.cubes[1])).moved == ["s"]
    after = await live.slices.get("s")
    assert (after.state, after.cubes) == ("ACTIVE", [before.cubes[0], "v5p-p0-c003"])
    assert (await live.client.why("s")).events[0].type == "HardwareDrained"


async def test_a_drain_that_cannot_finish_says_so_and_holds(live):
    await live.slices.create("s", "v4", "4x4x8")
    with pytest.raises(DoesNotFit, match="s is still on it"):
        await live.client.hardware.drain("v4-p0-c000-h00")
    assert (await live.client.state()).drained == ["v4-p0-c000-h00"]


async def test_maintenance_falls_due_and_ends_with_nobody_asking(live):
    before = await live.slices.create("s", "v5p", "4x4x4")
    await live.client.maintenance.schedule(before.cubes[0], datetime.now(UTC) + timedelta(seconds=0.5), duration=0.2)

    async def is_over():
        return not await live.client.maintenance.list()

    await until(is_over)
    assert (await live.slices.get("s")).cubes != before.cubes
    assert [event.type for event in (await live.client.why(before.cubes[0])).events] == [
        *("MaintenanceScheduled", "MaintenanceFellDue", "MaintenanceStarted", "MaintenanceEnded")
    ]


async def test_once_the_fleet_is_at_rest_no_workflow_runs(live):
    before = await live.slices.create("s", "v5p", "4x4x4")
    await live.faults.inject("host", before.hosts[0])
    await live.slices.wait("s", "ACTIVE")

    async def nothing_runs():
        return (await live.plain.count_workflows("ExecutionStatus = 'Running'")).count == 0

    await until(nothing_runs)
