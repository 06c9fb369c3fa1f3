"""Traces as spreadsheets, chats and scripts leave them."""

import pytest

from slicewright.adapters.traces.readers import read_traces
from slicewright.domain.analysis.simulation.scenario import Scenario
from slicewright.domain.core.errors import InvalidRequest

ROW = '{"part": "v4-p0-c001", "time": 5, "duration": 60}'
SERIAL_DATES = "part,time,duration\nv4-p0-c001,46083.5,1h\nv4-p0-c002,46085.75,1h\n"


def fault_times(folder, text, **trace):
    (folder / "faults").write_bytes(text.encode())
    settings = {"fleet": {"accelerator": "v4", "cubes": 4}, "jobs": {"mix": "published", "load": 1}}
    scenario = Scenario.parse(settings | {"faults": {"trace": {"file": "faults", **trace}}})
    return [outage.at for outage in read_traces(scenario, folder).outages]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SERIAL_DATES, r"faults:2: time is '46083\.5'\. That may be a spreadsheet's date"),
        ("```csv\npart,time,duration\nv4-p0-c001,5,60\n```\n", "Markdown code fence"),
        (f"// Exported today.\n[\n{ROW}\n]", "faults:1: .*JSON has no comments"),
        (f"{ROW}\n# The second week.\n{ROW}\n", "faults:2: .*JSON has no comments"),
        (f"{ROW}\r\n\r\n{ROW[:-1]}\r\n", "faults:3: this is not a JSON array"),
    ],
    ids=range(5),
)
def test_the_cause_is_named(tmp_path, text, said):
    with pytest.raises(InvalidRequest, match=said):
        fault_times(tmp_path, text)


def test_a_spreadsheets_dates_are_read_once_their_unit_is_given(tmp_path):
    assert fault_times(tmp_path, SERIAL_DATES, time_unit="d") == [0, 2.25 * 86_400]


def test_only_a_line_end_separates_json_objects(tmp_path):
    noted = ROW.replace("}", ', "note": "one\N{LINE SEPARATOR}two"}')
    assert fault_times(tmp_path, f"{noted}\r{ROW}\r\n") == [5, 5]
