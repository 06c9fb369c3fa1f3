from datetime import UTC, datetime

import pytest

from slicewright.client import InvalidRequest, simulate
from slicewright.domain.core.text import parse_time
from slicewright.domain.model.inventory.events import MaintenanceScheduled
from tests.support.live import failure_of
from tests.support.scenarios import written
from tests.support.world import World

OFF_THE_CALENDAR = ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"]
AT_ITS_EDGE = ["0001-01-01T00:00:00+00:00", "9999-12-31T23:59:59.999999+00:00"]
EDGES = OFF_THE_CALENDAR + AT_ITS_EDGE
CUBE = "v4-p0-c000"


@pytest.mark.parametrize("text", OFF_THE_CALENDAR)
def test_a_time_that_utc_lacks_is_refused(text):
    with pytest.raises(InvalidRequest, match="in UTC it is outside the years 1 to 9999"):
        parse_time(text, datetime.now(UTC))


@pytest.mark.parametrize("text", EDGES)
def test_a_scenario_cannot_start_at_the_edge(tmp_path, text):
    jobs = {"list": [{"topology": "4x4x4", "duration": "1h"}]}
    with pytest.raises(InvalidRequest, match=r"scenario\.yaml:5: A time lies in the years 1970 to 8999"):
        simulate(written(tmp_path, start=text, jobs=jobs), processes=1)


@pytest.mark.parametrize("row", [*(f"{text},1h" for text in EDGES), "0,1e308", "1e308,1h", f"0,{'9' * 400}:00:00"])
def test_a_trace_cannot_begin_or_last_beyond_the_edge(tmp_path, row):
    (tmp_path / "t.csv").write_text(f"submitted,duration,topology\n{row},4x4x4\n")
    with pytest.raises(InvalidRequest, match=r"t\.csv:2: (submitted|duration) is"):
        simulate(written(tmp_path, jobs={"trace": {"file": "t.csv"}}), processes=1)


def test_a_trace_may_say_that_a_job_never_ends(tmp_path):
    (tmp_path / "t.csv").write_text("submitted,end,topology\n2026-01-01,9999-12-31 23:59:59,4x4x4\n")
    assert simulate(written(tmp_path, jobs={"trace": {"file": "t.csv"}}), processes=1).outcomes


@pytest.mark.parametrize(("text", "is_left"), list(zip(AT_ITS_EDGE, (False, True), strict=True)))
def test_a_window_that_was_logged_at_the_edge_does_no_harm(text, is_left):
    world = World(("v4", 2))
    world.write(lambda transaction: transaction.emit(MaintenanceScheduled(CUBE, datetime.fromisoformat(text), 60)))
    world.pass_time(61)
    world.create("a", "v4", "4x4x4")
    assert (world.get("a").state, CUBE in world.fleet.hardware.maintenance) == ("ACTIVE", is_left)


async def test_a_stack_refuses_the_edge_from_any_caller(live):
    for text in EDGES:
        with pytest.raises(InvalidRequest, match="years 1970 to 8999"):
            await live.client.maintenance.schedule(CUBE, datetime.fromisoformat(text))
        failure = await failure_of(
            await live.start("ChangeHardware", {"action": "schedule", "part": CUBE, "starts_at": text})
        )
        assert (failure.type, failure.message[:37]) == ("InvalidRequest", "A time lies in the years 1970 to 8999")
    assert await live.client.maintenance.list() == []
    for text in OFF_THE_CALENDAR:
        with pytest.raises(InvalidRequest, match="outside the years"):
            await live.client.state(datetime.fromisoformat(text))
    first, last = [await live.client.state(text) for text in AT_ITS_EDGE]
    assert first.position == 0 < last.position
