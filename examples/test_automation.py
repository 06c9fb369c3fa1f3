"""Testing your own automation. Each test gets a new stack from the plugin that comes with slicewright.

pip install pytest
pytest test_automation.py
"""

import asyncio
import json
import subprocess

import pytest

from slicewright.client import Client, DoesNotFit

# This is the automation under test. It finds its stack as it would anywhere else.


async def largest_slice_that_fits(name: str, topologies: list[str]) -> str:
    async with await Client.connect() as client:
        for topology in topologies:
            try:
                return (await client.slices.create(name, accelerator="tpu7x", topology=topology)).topology
            except DoesNotFit:
                continue
    raise LookupError("Nothing fits.")


def slicewright(*arguments: str) -> dict:
    return json.loads(subprocess.check_output(["slicewright", *arguments, "--json"]))


# The tests of that automation follow.


@pytest.mark.slicewright(pods=["tpu7x,cubes=2"])
def test_it_settles_for_less_when_a_cube_is_broken(slicewright_stack):
    async def scenario():
        await slicewright_stack.client.faults.inject("cube", "tpu7x-p0-c000")
        await slicewright_stack.client.faults.recorded()
        return await largest_slice_that_fits("train", ["4x4x8", "4x4x4"])

    assert asyncio.run(scenario()) == "4x4x4"


@pytest.mark.slicewright(pods=["v6e"])
def test_a_script_sees_the_slice_leave_a_failed_host(slicewright_stack):
    (host,) = asyncio.run(slicewright_stack.client.slices.create("eval", accelerator="v6e", topology="2x2")).hosts
    asyncio.run(slicewright_stack.client.faults.inject("host", host))

    assert slicewright("slice", "wait", "eval", "--state", "ACTIVE")["hosts"] != [host]
