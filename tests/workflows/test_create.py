import asyncio
from fractions import Fraction

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import CancelledError

from slicewright.client import Conflict, DoesNotFit, InvalidRequest, OperationFailed
from tests.support.live import activity_summaries, failure_of, until
from tests.support.torus import chip_graph, measures

TRAIN = {"name": "train", "accelerator": "v5p", "topology": "4x4x8"}


async def test_a_plain_temporal_client_creates_an_active_slice_whose_circuits_form_its_torus(live):
    handle = await live.start("CreateSlice", TRAIN | {"twisted": True, "spot": None})
    result = await handle.result()
    assert (result["state"], len(result["cubes"]), len(set(result["hosts"]))) == ("ACTIVE", 2, 32)
    circuits = [each for each in (await live.client.fabric.show()).circuits if each.plus in result["cubes"]]
    assert measures(chip_graph(result["cubes"], circuits)) == (384, 6, Fraction(440, 127))
    vms = [vm for vm in (await live.client.state()).vms if vm.slice == "train"]
    assert [(vm.host, vm.status) for vm in vms] == [(host, "RUNNING") for host in result["hosts"]]


async def test_a_run_explains_itself_in_temporals_ui(live):
    await live.hold("start")
    handle = await live.slices.start_create(**TRAIN)
    await live.held("start")
    plain = live.plain.get_workflow_handle(handle.id)
    assert await (await plain.describe()).static_summary() == "Create train as v5p 4x4x8"
    progress = await plain.query("progress")
    assert (progress["state"], progress["step"]) == ("ACTIVATING", "Start 32 VMs")
    assert "Start 32 VMs" in (await plain.query("__temporal_workflow_metadata")).current_details
    await live.release("start")
    await handle.result()
    assert await activity_summaries(plain) == ["Wire 2 cubes, and run the preflight", "Start 32 VMs"]

    async def is_found():
        query = "Slice = 'train' AND Pod = 'v5p-p0' AND Accelerator = 'v5p'"
        return handle.id in [run.id async for run in live.plain.list_workflows(query)]

    await until(is_found)


@pytest.mark.parametrize(
    ("workflow", "arguments", "message"),
    [
        ("CreateSlice", [TRAIN | {"topology": "4x4x6"}], "Nearest: 4x4x4, 4x4x8"),
        ("CreateSlice", [TRAIN | {"twsted": True}], "Did you mean twisted?"),
        ("CreateSlice", [TRAIN | {"repair": "later"}], "repair cannot be 'later'"),
        ("CreateSlice", [TRAIN | {"name": "Not A Name"}], "is not a slice name"),
        ("CreateSlice", [TRAIN | {"topology": 448}], "topology cannot be 448"),
        ("CreateSlice", [{"name": "train"}], "accelerator is required"),
        ("CreateSlice", [], "takes one JSON object, not 0"),
        ("CreateSlice", [TRAIN, TRAIN], "takes one JSON object, not 2"),
        ("CreateSlice", [None], "Expected an object with name, accelerator"),
        ("CreateSlice", [RawValue(Payload(metadata={"encoding": b"json/plain"}, data=b"{name:"))], "not JSON"),
        ("CreateSlice", [RawValue(Payload(metadata={"encoding": b"other"}, data=b"{}"))], "not JSON"),
        ("ReconfigureSlice", [{"name": "bystander"}], "Nothing to change"),
        ("ReconfigureSlice", [{"name": "bystander", "topology": "4x4"}], "it has 2 sides"),
        ("RepairSlice", [["bystander"]], "Expected an object with name"),
        ("DeleteSlice", ["bystander"], "Expected an object with name"),
        ("ChangeHardware", [{"action": "drain", "part": "nowhere"}], "This fleet has no cube or host"),
    ],
)
async def test_bad_input_from_any_client_fails_the_workflow_with_a_readable_cause(live, workflow, arguments, message):
    cause = await failure_of(await live.start(workflow, *arguments))
    assert (cause.type, cause.non_retryable) == ("InvalidRequest", True)
    assert message in cause.message


async def test_the_sdk_raises_typed_errors(live):
    with pytest.raises(InvalidRequest, match="multiple of 4"):
        await live.slices.create("train", accelerator="v5p", topology="4x4x6")
    with pytest.raises(DoesNotFit, match="would fit now: 4x4x20") as refusal:
        await live.slices.create("train", accelerator="v5p", topology="4x8x12")
    assert refusal.value.cause == "capacity"
    with pytest.raises(Conflict, match="already exists"):
        await live.slices.create("bystander", accelerator="v5p", topology="4x4x8")


async def test_racing_requests_never_share_hardware(live):
    results = await asyncio.gather(
        *(live.slices.create(f"s{n}", "v5p", "4x4x4") for n in range(12)), return_exceptions=True
    )
    assert sum(isinstance(result, DoesNotFit) for result in results) == 7
    assert len({result.cubes[0] for result in results if not isinstance(result, Exception)}) == 5


async def test_racing_requests_for_one_slice_all_get_it(live):
    since = (await live.client.state()).position
    handles = await asyncio.gather(*(live.start("CreateSlice", TRAIN) for _ in range(5)))
    results = await asyncio.gather(*(handle.result() for handle in handles))
    assert all(result == results[0] for result in results)
    assert [event.type for event in await live.events("train", since)].count("SlicePlaced") == 1


async def test_a_request_id_takes_effect_once_and_cannot_be_used_for_another_request(live):
    first = await live.slices.create(**TRAIN, request_id="order-1")
    await live.slices.delete("train")
    assert await live.slices.create(**TRAIN, request_id="order-1") == first
    assert (await live.slices.get("train")).state == "DELETED"
    with pytest.raises(Conflict, match="belongs to another request"):
        await live.slices.create("train", "v5p", "4x4x4", request_id="order-1")
    with pytest.raises(Conflict, match="belongs to another request"):
        await live.slices.delete("bystander", request_id="order-1")


async def test_a_workflow_id_can_be_used_again_for_another_request(live):
    for name in ("one", "two"):
        handle = await live.start("CreateSlice", TRAIN | {"name": name}, id="same-id")
        assert (await handle.result())["name"] == name


async def queued(live):
    await live.slices.create("holder", "v4", "4x4x8")
    handle = await live.slices.start_create("next", "v4", "4x4x4", queue=True)
    assert (await live.slices.accepted(handle)).state == "PENDING"
    return handle


async def test_a_queued_request_is_finished_by_its_own_workflow_when_room_appears(live):
    handle = await queued(live)
    await live.slices.delete("holder")
    assert (await handle.result()).state == "ACTIVE"
    assert (await live.events("next"))[-1].workflow_id == handle.id


async def test_a_queued_request_keeps_its_place_when_its_workflow_is_terminated(live):
    handle = await queued(live)
    await handle.terminate()
    await live.slices.delete("holder")
    assert (await live.slices.follow(handle)).state == "ACTIVE"


async def test_cancelling_a_queued_request_removes_it(live):
    handle = await queued(live)
    await handle.cancel()
    assert isinstance(await failure_of(handle), CancelledError)
    assert (await live.slices.get("next")).state == "DELETED"


async def test_deleting_a_queued_slice_ends_the_workflow_that_waits_for_it(live):
    handle = await queued(live)
    await live.slices.delete("next")
    assert "was deleted before" in (await failure_of(handle)).message
    with pytest.raises(OperationFailed):
        await live.slices.follow(handle)


async def test_a_cancellation_that_races_the_start_leaves_all_or_nothing(live):
    for number in range(4):
        handle = await live.slices.start_create(f"s{number}", "v6e", "4x4")
        await handle.cancel()
        await asyncio.gather(handle.result(), return_exceptions=True)
        exists = f"s{number}" in [slice_.name for slice_ in await live.slices.list()]
        assert (await handle.describe()).status.name == ("COMPLETED" if exists else "CANCELED")


async def test_a_failed_preflight_moves_to_other_cubes(live):
    await live.faults.inject("command", "preflight", effect="reject", times=2)
    assert (await live.slices.create("train", "v5p", "4x4x4")).cubes == ["v5p-p0-c003"]


@pytest.mark.slow
async def test_a_caller_is_not_kept_waiting_while_the_way_back_fails_too(live):
    await live.slices.create(**TRAIN)
    await live.faults.inject("command", "start", effect="error")
    with pytest.raises(OperationFailed, match="the start command failed"):
        await live.slices.reconfigure("train", twisted=True)
    await live.faults.clear("command", "start")
    assert not (await live.slices.wait("train", "ACTIVE")).twisted


async def test_preflights_that_keep_failing_end_the_creation(live):
    await live.faults.inject("command", "preflight", effect="reject")
    with pytest.raises(OperationFailed, match="3 attempts"):
        await live.slices.create(**TRAIN)
    assert await live.holdings("train") == []


@pytest.mark.parametrize("call", [1, 2, 3])
async def test_a_host_that_fails_on_any_fabric_call_is_planned_around(live, call):
    await live.faults.inject("host", "v5p-p0-c001-h00", on_call=call)
    assert (await live.slices.create(**TRAIN)).cubes == ["v5p-p0-c003", "v5p-p0-c002"]


async def test_a_request_sees_a_fault_that_was_injected_or_cleared_just_before(live):
    await live.faults.inject("cube", "v4-p0-c001")
    with pytest.raises(DoesNotFit, match="health"):
        await live.slices.create("train", "v4", "4x4x8")
    await live.faults.clear("cube", "v4-p0-c001")
    assert (await live.slices.create("train", "v4", "4x4x8")).state == "ACTIVE"
