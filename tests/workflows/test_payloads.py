"""Nothing that passes through Temporal may outgrow its limit, since the workflow would hang."""

import pytest
from temporalio.api.failure.v1 import Failure

from slicewright.activities import errors
from slicewright.activities.conventions import DATA_CONVERTER
from slicewright.client import InvalidRequest
from slicewright.domain.controllers.compute.inputs import ComputeCall
from slicewright.domain.core.inputs import json_size
from slicewright.domain.model.compute import bodies
from slicewright.domain.model.compute.refs import Kind
from tests.support.groups import GroupWorld
from tests.support.live import failure_of

MACHINE = "ct6e-standard-4t"
BULK = "x" * 900_000


@pytest.mark.parametrize(
    ("verb", "kind", "name"),
    [
        ("patch", Kind.GROUP, "g"),
        ("patch", Kind.HEALTH_CHECK, "check"),
        ("patch", Kind.AUTOSCALER, "g"),
        ("autoscale", Kind.GROUP, "g"),
    ],
)
def test_patches_cannot_add_up_past_the_limit(verb, kind, name):
    world = GroupWorld()
    world.group(1)
    world.call("autoscale", maxNumReplicas=1)
    world.call(verb, name, kind=kind, first=BULK)
    with pytest.raises(InvalidRequest, match=r"at most 1,000,000 bytes of JSON, and this would make it 1,80"):
        world.call(verb, name, kind=kind, second=BULK)
    world.call(verb, name, kind=kind, first=None, second=BULK)


def test_a_new_resource_is_measured_in_bytes():
    world, wide = GroupWorld(), "\N{EURO SIGN}" * 400_000
    with pytest.raises(InvalidRequest, match="at most 1,000,000 bytes"):
        world.template("big", description=wide)
    with pytest.raises(InvalidRequest, match="at most 1,000,000 bytes"):
        world.group(1, description=wide)


def test_a_failure_and_its_causes_are_clipped():
    error, failure = ValueError(f"start {BULK} end"), Failure()
    error.__cause__ = KeyError(BULK * 3)
    DATA_CONVERTER.failure_converter.to_failure(error, DATA_CONVERTER.payload_converter, failure)
    assert (failure.message[:5], failure.message[-3:]) == ("start", "end")
    assert failure.cause.message
    assert failure.ByteSize() < 25_000


async def test_a_result_that_is_too_large_fails_its_workflow(live, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(errors, "MAX_PAYLOAD_BYTES", 100)
        failure = await failure_of(await live.start("DeleteSlice", {"name": "nobody"}))
    assert "more than Temporal can carry" in failure.message


@pytest.mark.slow
async def test_an_argument_that_leaves_no_room_is_refused(live):
    failure = await failure_of(await live.start("AnalyzeProfiles", {"paths": ["x" * 2_097_050]}))
    assert (failure.type, failure.message[:36]) == ("InvalidRequest", "A request is at most 1,900,000 bytes")
    await live.client.templates.create("v1", MACHINE)
    await live.groups.create("g", "v1", 0)
    with pytest.raises(InvalidRequest, match="A request is at most 1,900,000 bytes"):
        await live.client._compute.start(ComputeCall.of(verb="pause", kind=Kind.GROUP, name="g", body={"a": BULK * 3}))


@pytest.mark.slow
async def test_a_group_that_grew_too_large_before_the_limit_can_be_used_shrunk_and_deleted(live, monkeypatch):
    def patching(**body):
        return live.start("ChangeCompute", {"verb": "patch", "kind": Kind.GROUP.value, "name": "g", "body": body})

    for name in ("v1", "v2"):
        await live.client.templates.create(name, MACHINE, labels={"release": name})
    await live.groups.create("g", "v1", 1)
    with monkeypatch.context() as patch:
        patch.setattr(bodies, "MAX_RESOURCE_BYTES", 10**9)
        for field in ("a", "b", "c"):
            await (await patching(**{field: BULK})).result()

    resized = await (await live.start("ResizeGroup", {"name": "g", "size": 2})).result()
    assert (resized["targetSize"], resized["abridged"], resized["status"]["isStable"]) == (2, True, True)
    updated = await live.groups.update("g", "v2")
    assert updated["status"]["versionTarget"]["isReached"]
    assert json_size(updated) > 2_700_000
    assert "at most 1,000,000 bytes" in (await failure_of(await patching(d="more"))).message
    assert (await (await patching(a=None)).result())["abridged"]
    await live.groups.delete("g")
    assert await live.groups.list() == []
