import pytest
from temporalio.exceptions import CancelledError

from slicewright.client import MULTI_HOST, DoesNotFit, OperationFailed
from tests.support.live import activity_summaries, failure_of, live_stack, until

MACHINE = "ct6e-standard-4t"


async def serving(live, size=4, machine=MACHINE):
    for name in ("v1", "v2"):
        await live.client.templates.create(name, machine, labels={"release": name})
    await live.client.health_checks.create("check")
    return await live.groups.create("g", "v1", size, health_check="check")


async def templates_of(live):
    return sorted(vm["version"]["instanceTemplate"].rpartition("/")[2] for vm in await live.groups.instances("g"))


async def test_a_plain_temporal_client_resizes_and_rolls_a_group_and_sees_its_progress(live):
    await serving(live, 2)
    assert (await (await live.start("ResizeGroup", {"name": "g", "size": 4})).result())["targetSize"] == 4
    old = [vm["name"] for vm in await live.groups.instances("g")]
    await live.hold("start")
    handle = await live.start("RollingUpdate", {"name": "g", "template": "v2", "max_surge": "1", "max_unavailable": 0})
    await live.held("start")
    progress = await handle.query("progress")
    new = (await live.groups.instances("g"))[-1]["name"]
    assert (progress["step"], progress["available"], progress["size"]) == (f"Wave: Start from v2: {new}", 4, 4)
    assert "of 4 VMs on v2" in (await handle.query("__temporal_workflow_metadata")).current_details
    await live.release("start")
    assert (await handle.result())["status"]["versionTarget"]["isReached"]
    assert await templates_of(live) == ["v2"] * 4
    assert {f"Wave: Delete from v1: {name}" for name in old} < set(await activity_summaries(handle))
    assert {(vm.group, vm.status) for vm in (await live.client.state()).vms if vm.slice != "bystander"} == {
        ("g", "RUNNING")
    }


@pytest.mark.parametrize(
    ("workflow", "argument", "kind", "message"),
    [
        ("ResizeGroup", {"name": "g"}, "InvalidRequest", "size is required"),
        ("ResizeGroup", {"name": "Not A Name", "size": 1}, "InvalidRequest", "is not a valid name"),
        ("ResizeGroup", {"name": "g", "size": 1}, "NotFound", "was not found"),
        ("RollingUpdate", {"name": "g", "template": "t", "max_surge": -1}, "InvalidRequest", "not a number of VMs"),
        ("RollingUpdate", ["g"], "InvalidRequest", "Expected an object with name, template"),
    ],
)
async def test_bad_input_fails_the_workflow_at_once(live, workflow, argument, kind, message):
    cause = await failure_of(await live.start(workflow, argument))
    assert cause.type == kind
    assert message in cause.message


async def held_rollout(live):
    await serving(live)
    await live.hold("start")
    handle = await live.groups.start_update("g", "v2")
    await live.held("start")
    return handle


async def test_the_reconciler_finishes_a_terminated_rollout(live):
    handle = await held_rollout(live)
    await handle.terminate()
    assert (await live.groups.follow(handle))["status"]["isStable"]
    assert await templates_of(live) == ["v2"] * 4


async def test_a_paused_rollout_keeps_its_workflow_until_it_is_resumed(live):
    handle = await held_rollout(live)
    await live.groups.accepted(await live.groups.start_pause("g"))
    await live.release("start")
    await live.groups.wait("g")

    async def says_paused():
        return (await handle.query("progress"))["step"] == "Paused"

    await until(says_paused)
    assert "v1" in await templates_of(live)
    await live.groups.resume("g")
    await handle.result()
    assert await templates_of(live) == ["v2"] * 4


@pytest.mark.parametrize("resumed", [False, True])
async def test_cancelling_a_rollout_pauses_it(live, resumed):
    handle = await held_rollout(live)
    if resumed:
        await live.groups.accepted(await live.groups.start_pause("g"))
        await live.groups.accepted(handle := await live.groups.start_resume("g"))
    await handle.cancel()
    if resumed:
        await failure_of(handle)  # It only follows, so it need not wait for the wave.
    await live.release("start")
    assert isinstance(await failure_of(handle), CancelledError)
    assert (await live.groups.wait("g"))["updatePolicy"]["type"] == "OPPORTUNISTIC"
    assert "v1" in await templates_of(live)


@pytest.mark.parametrize(("overtake", "message"), [("rollback", "superseded"), ("delete", "was deleted")])
async def test_a_newer_request_overtakes_a_running_rollout(live, overtake, message):
    handle = await held_rollout(live)
    await getattr(live.groups, overtake)("g")
    await live.release("start")
    assert message in (await failure_of(handle)).message


@pytest.mark.slow
async def test_timers_move_a_group_on_with_nobody_asking(live):
    await serving(live, 1)
    await live.groups.update("g", "v2", min_ready_seconds=1)
    await live.groups.autoscale("g", minimum=1, maximum=3, target=0.5, stabilization_seconds=1)
    assert (await live.groups.set_load("g", 1.5))["targetSize"] == 3
    await live.groups.set_load("g", 0)

    async def has_shrunk():
        return len(await live.groups.instances("g")) == 1

    await until(has_shrunk)


async def test_an_unhealthy_vm_is_healed_and_a_host_fault_is_repaired(live):
    await serving(live, 1)
    (before,) = await live.groups.instances("g")
    await live.client.vms.set_health(before["name"], False)
    await live.groups.wait("g")
    (healed,) = await live.groups.instances("g")
    assert healed["slicewright"]["slice"] != before["slicewright"]["slice"]
    await live.faults.inject("host", healed["slicewright"]["host"])
    await live.groups.wait("g")
    assert (await live.groups.instances("g"))[0]["slicewright"]["host"] != healed["slicewright"]["host"]
    assert (await live.client.why(before["name"])).events[0].type == "HardwareFailed"


async def test_a_multi_host_group_waits_for_room_and_is_recovered_by_hand_after_a_vm_is_deleted(live):
    await live.client.templates.create("t", "ct5p-hightpu-4t")
    await live.client.policies.create("p", "4x4x8")
    await live.slices.create("holder", "v5p", "4x8x8")
    with pytest.raises(DoesNotFit, match="no room for its slice"):
        await live.groups.create("g", "t", 32, workload_policy="p", fields=MULTI_HOST)
    await live.slices.delete("holder")
    (slice_name,) = (await live.groups.wait("g"))["status"]["slicewright"]["slices"]
    assert len(await live.holdings(slice_name)) == 96 + 32

    await live.client.vms.delete((await live.groups.instances("g"))[5]["name"])

    with pytest.raises(OperationFailed, match="its slice is FAILED"):
        await live.groups.wait("g")
    await live.verify()
    await live.groups.resize("g", 0)
    assert (await live.groups.resize("g", 32))["status"]["appliedAcceleratorTopologies"][0]["state"] == "ACTIVE"


async def runs_of(live, handle):
    """The history of each run, through continue-as-new."""
    histories, run_id = [], handle.first_execution_run_id
    while run_id:
        histories.append((await live.plain.get_workflow_handle(handle.id, run_id=run_id).fetch_history()).events)
        run_id = histories[-1][-1].workflow_execution_continued_as_new_event_attributes.new_execution_run_id
    return histories


@pytest.mark.slow
async def test_a_rollout_of_1000_vms_works_in_waves_with_a_bounded_history(temporal_binary, tmp_path):
    async with live_stack(tmp_path, [("tpu7x", 70)]) as live:
        await serving(live, 1_000, "tpu7x-standard-4t")
        handle = await live.groups.start_update("g", "v2", max_surge=10, max_unavailable=10)
        await handle.result()
        histories = await runs_of(live, handle)
        waves = sum(
            event.HasField("activity_task_scheduled_event_attributes") for events in histories for event in events
        )
        assert len(histories) > 1
        assert max(map(len, histories)) < 600
        assert waves < 130
        assert await templates_of(live) == ["v2"] * 1_000
        assert (await live.events("g"))[-1].workflow_id == handle.id
        await live.verify()
