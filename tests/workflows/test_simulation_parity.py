import pytest

from slicewright.client import Client, simulate
from tests.support.live import instrument, live_stack, until
from tests.support.scenarios import written

JOBS = [
    ("a", "4x4x8", 0, 50),
    ("b", "2x2x2", 1, 99),
    ("c", "4x4x4", 2, 99),
    ("d", "4x4x12", 3, 99),
    ("e", "4x4x4", 4, 99),
    ("f", "2x2x1", 5, 99),
]
FAULTS = [("v4-p0-c001-h03", 10, 50), ("v4-p0-c002-h00", 20, 99), ("v4-p0-c003-h09", 30, 10)]


async def placements(client):
    return [
        (each.subject, each.data["generation"], each.data["placement"])
        async for each in client.events()
        if each.type == "SlicePlaced"
    ]


@pytest.mark.slow
async def test_the_simulator_and_the_live_stack_make_the_same_placements(temporal_binary, tmp_path):
    """The hours between steps leave the simulated fleet at rest, as the live one is before each."""
    path = written(
        tmp_path,
        days=3,
        fleet={"accelerator": "v4", "cubes": 6},
        jobs={
            "list": [{"name": n, "topology": t, "at": f"{at}h", "duration": f"{hours}h"} for n, t, at, hours in JOBS]
        },
        faults={"list": [{"part": part, "at": f"{at}h", "duration": f"{hours}h"} for part, at, hours in FAULTS]},
    )
    simulate(path, save_log=tmp_path / "simulated")
    async with await Client.connect(tmp_path / "simulated") as client:
        simulated = await placements(client)

    instrument()
    async with live_stack(tmp_path / "home", [("v4", 6)]) as live:

        async def create(name, topology):
            await live.slices.accepted(await live.slices.start_create(name, "v4", topology, queue=True))

        async def is_at_rest():
            state = await live.client.state()
            is_recorded = set(state.faults) == {fault.id for fault in await live.faults.list()}
            return is_recorded and all(each.state == "ACTIVE" or each.waiting_for for each in state.slices)

        steps = [(at, create, name, topology) for name, topology, at, _ in JOBS]
        steps += [(at, live.faults.inject, "host", part) for part, at, _ in FAULTS]
        steps += [(at + hours, live.faults.clear, "host", part) for part, at, hours in FAULTS if at + hours < 72]
        for _, action, *arguments in sorted([*steps, (51, live.slices.delete, "a")], key=lambda step: step[0]):
            await action(*arguments)
            await until(is_at_rest)
        assert await placements(live.client) == simulated
    names = [name for name, _, _ in simulated]
    assert (set(names), names.count("a")) == (set("abcdf"), 2), "one job was repaired, and one is still queued"
