import json
from pathlib import Path

import pytest
from pytest import approx  # noqa: PT013

from slicewright.adapters.scenario_file import read_scenario
from slicewright.client import InvalidRequest
from slicewright.client.simulation import run_once, streams_of
from slicewright.domain.analysis.simulation.accounts import PARTS
from tests.support.scenarios import written

PUBLIC = Path(__file__).parent.parent.parent.parent / "shared" / "data" / "traces"
ONE_JOB = {"list": [{"topology": "4x4x4", "duration": 1}]}


def setup_of(folder, **scenario):
    return read_scenario(written(folder, **scenario), {}, {}, ())[0].setup


def jobs_in(folder, text, encoding="utf-8", **trace):
    (folder / "jobs.csv").write_bytes(text.encode(encoding))
    jobs = setup_of(folder, jobs={"trace": {"file": "jobs.csv", **trace}}).fixed_jobs
    return [(job.at, job.seconds, job.shape.topology) for job in jobs]


def faults_in(folder, text, **trace):
    (folder / "faults").write_text(text)
    return setup_of(folder, jobs=ONE_JOB, faults={"trace": {"file": "faults", **trace}})


@pytest.mark.parametrize(
    ("text", "trace"),
    [
        ("submitted,duration,chips\n0,90,3\n86400,5400.0,100\n", {}),
        (
            "Jobs, March\r\n\r\nsep=;\r\nCHIPS ;Run Time;Submit Time\r\n;;\r\n100;5.400,0;86 400\r\n3;90;0\r\n",
            {"encoding": "utf-16"},
        ),
        ('submitted,duration,chips\n0,90,3\n"86,400","5,400",100\n', {"encoding": "utf-8-sig"}),
        (
            "submitted\tduration\ttopology\n2026-03-13 "
            "10:00\t1m30s\t1x1x1\n2026-03-14T11:00:00+01:00\t1:30:00\t4X4X8\n",
            {},
        ),
        (
            "submitted|elapsed|chips\n01/03/2026 10:00|00:01:30|4\n02/03/2026 10:00|0-01:30:00|128\n",
            {"day_first": True},
        ),
        ("submitted;duration;chips\n12.03.2026 10:00;90;4\n13.03.2026 10:00;1h30m;128\n", {}),
        ("submitted,duration,chips\n3/12/26 1:00 PM,90,4\n3/13/26 1:00 PM,5400,128\n", {}),
        ('submitted,duration,chips\n"Mar 1, 2026 09:00 GMT+1",90,4\n"Mon, 02 Mar 2026 00:00:00 PST",5400,128\n', {}),
        (
            "at   took  gpus\n1772000000000  90000  1\n1772086400000  5400000  32\n",
            {
                "columns": {"submitted": "AT", "duration": "took", "chips": "GPUs"},
                "time_unit": "ms",
                "chips_per_unit": 4,
            },
        ),
        ("submit,start,end,chips\n0,50,140,4\nsubmit,start,end,chips\n86400,90000,95400,128\n5,5,5,4\n", {}),
        ("submitted,duration,topology,size\n0,90,x,4\n86400,5400,x,128\n", {"columns": {"chips": "size"}}),
        ('{"submitted": 0, "duration": 90, "chips": 4}\n{"submitted": 86400, "duration": "90m", "chips": 128}', {}),
    ],
)
def test_a_job_trace_reads_the_same_however_it_was_saved(tmp_path, text, trace):
    assert jobs_in(tmp_path, text, **trace) == [(0, 90, "2x2x1"), (86_400, 5_400, "4x4x8")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no rows"),
        ("submitted,duration,chips\n", "a header, but no rows"),
        (
            "Title\nsubmitted,duration,gpus\n0,1,1",
            "no column for topology or chips. It has 'submitted', 'duration', 'gpus'",
        ),
        ("submitted,duration,chips\n0,1,4\n\n5,,4", "csv:4: duration is ''. Fill it in"),
        ("submitted,duration,chips\n0,-1,4", "csv:2: duration is '-1'"),
        ("submitted,duration,chips\n0,1,nan", "csv:2: chips is 'nan'"),
        ("submitted,duration,chips\n0,1,500,4", "csv:2: has 4 values for 3 columns"),
        ("submitted;duration;chips\n0;1.500;4", "csv:2: .*thousands or decimals"),
        ("submitted,duration,chips\n01/02/2026,1,4", "csv:2: .*day_first"),
        ("submitted,duration,chips\n13/02/2026,1,4\n02/14/2026,1,4", "csv:3: submitted is '02/14/2026'"),
        ("submitted,duration,chips\n10:00,1,4", "csv:2: .*a whole date"),
        ("submitted,duration,chips\n2026-01-01 10:00 XYZ,1,4", "csv:2: .*a whole date"),
        ("submitted,duration,chips\n1772000000000,1,4", "csv:2: .*time_unit"),
        ("submitted,duration,chips\n46094.41,1,4\n46095.41,1,4", "csv:2: .*spreadsheet's date"),
        ("submitted,end,chips\n9,8,4", "csv:2: .*before its start"),
        ("submitted,duration,topology\n0,1,4x4x6", "csv:2: .*Nearest"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_line(tmp_path, text, said):
    with pytest.raises(InvalidRequest, match=said):
        jobs_in(tmp_path, text)


def test_fault_events_may_overlap_have_no_length_or_be_cut_off(tmp_path):
    events = [
        ("a", 2, "start"),
        ("a", 3, "start"),
        ("b", 3, "end"),
        ("b", 3, "start"),
        ("a", 4, "end"),
        ("a", 6, "end"),
        ("c", 1, "end"),
        ("d", 5, "start"),
    ]
    rows = [{"node_id": node, "event_time": at, "event_type": f"fault_{kind}", "more": {}} for node, at, kind in events]
    trace = faults_in(tmp_path, json.dumps(rows), servers=64, time_unit="h", watched="9d").traces.foreign
    assert sorted((each.at / 3_600, each.seconds / 3_600, each.part) for each in trace.outages) == [
        (0, 1, "2"),
        (2, 2, "0"),
        (3, 0, "1"),
        (3, 3, "0"),
        (5, 1, "3"),
    ]
    with pytest.raises(InvalidRequest, match="Say how many it watched"):
        faults_in(tmp_path, json.dumps(rows))
    with pytest.raises(InvalidRequest, match="Say that with `watched`"):
        faults_in(tmp_path, json.dumps(rows), servers=64)
    assert trace.seconds == 9 * 86_400


@pytest.mark.parametrize(("servers", "faults"), [(16, 64), (64, 16), (128, 8)])
def test_a_host_fails_as_often_as_a_server_of_the_trace_did(tmp_path, servers, faults):
    setup = faults_in(
        tmp_path,
        "node,start,duration\n" + "".join(f"n{n},{n + 1},5\n" for n in range(16)),
        servers=servers,
        watched=100,
    )

    def in_first_round(seed):
        outages = setup.outages(streams_of(seed))
        return sum(1 for _ in iter(lambda: next(outages).at < setup.traces.foreign.seconds, False))

    assert sum(map(in_first_round, range(200))) / 200 == approx(faults, rel=0.06)


def test_a_trace_of_this_fleets_own_parts_shares_the_calendar_of_its_jobs(tmp_path):
    (tmp_path / "jobs.csv").write_text("submitted,duration,chips\n2026-03-01 01:00,1h,64")
    (tmp_path / "faults.csv").write_text("host,start,end\nV4-P0-C1-H2,2026-03-01 00:30,2026-03-01 01:30")
    setup = setup_of(tmp_path, jobs={"trace": {"file": "jobs.csv"}}, faults={"trace": {"file": "faults.csv"}})
    assert (setup.fixed_jobs[0].at, setup.fixed_outages, f"{setup.start:%F %R}") == (
        1_800,
        [(0, 3_600, "v4-p0-c001-h02", False)],
        "2026-03-01 00:30",
    )
    with pytest.raises(InvalidRequest, match=r"faults:2: .*This fleet has no"):
        faults_in(tmp_path, "host,start,end\nv4-p0-c009-h00,1,2")


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public traces are not part of this repository")
def test_both_public_traces_run(tmp_path):
    setup = setup_of(
        tmp_path,
        days=8,
        fleet={"accelerator": "v4", "cubes": 50},
        jobs={
            "trace": {
                "file": str(PUBLIC / "itp_cluster04_jobs.csv"),
                "columns": {"chips": "num_gpu"},
                "chips_per_unit": 4,
            }
        },
        faults={"trace": {"file": str(PUBLIC / "infinitehbd_fault_trace.json"), "time_unit": "d", "servers": 400}},
    )
    outages = setup.traces.foreign.outages
    assert (len(setup.fixed_jobs), sum(job.shape.topology == "4x8x8" for job in setup.fixed_jobs)) == (15_802, 6)
    assert (len(outages), sum(not each.seconds for each in outages), min(outages).at / 86_400) == (
        584,
        14,
        approx(3.8955),
    )
    assert sum(each.seconds for each in outages) / 584 / 3_600 == approx(132.8, abs=0.05)
    accounts = run_once(setup, 0, None)
    assert sum(accounts.chip_seconds[name] for name in PARTS) == approx(3_200 * 8 * 86_400)
    assert accounts.counts["interruptions"] > 0
