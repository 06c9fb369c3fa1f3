import gzip
import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slicewright.adapters.profiles.reader import summarize
from slicewright.domain.analysis.profiles.xprof import bytes_text, xprof_tables
from tests.support import make_profiles as made
from tests.support.profiles import CASES, REAL, program, report_of, summaries, write_session

SINGLE = (CASES / "single" / "worker-0.xplane.pb").read_bytes()


def read(tmp_path, data):
    (tmp_path / "a.xplane.pb").write_bytes(data)
    return summarize(str(tmp_path / "a.xplane.pb"), True)


@pytest.mark.parametrize("case", made.SMALL)
def test_every_cell_equals_xprofs(case):
    assert (
        json.dumps(xprof_tables(summaries(CASES / case)), indent=1) == (CASES / case / "xprof.json").read_text().strip()
    )


@pytest.mark.parametrize("answer", sorted(CASES.glob("random-*.json")), ids=lambda path: path.stem)
def test_every_cell_equals_xprofs_on_a_random_program(tmp_path, answer):
    rng = random.Random(answer.stem.replace("-", "/"))
    for number, host in enumerate(made.ON_DEMAND["random"](rng)):
        (tmp_path / f"worker-{number}.xplane.pb").write_bytes(made.encode_host(f"worker-{number}", host, rng))
    assert xprof_tables(summaries(tmp_path)) == json.loads(answer.read_text())


@pytest.mark.parametrize(
    ("count", "text"),
    [(1_023, "1023B"), (37_376, "36.5K"), (2**20 - 1, "1024.0K"), (15 * 2**20, "15.00M"), (2**41, "2.00T")],
)
def test_bytes_are_spelt_as_xprof_spells_them(count, text):
    assert bytes_text(count) == text


def test_a_line_longer_than_one_run_of_events_loses_none(tmp_path):
    write_session(tmp_path, [made.Host([made.ONE], steps=2_000, jitter=0)])
    (row,) = report_of(tmp_path).collectives
    assert (row.occurrences, row.stall_ms, row.slack_ms) == (2_000, 0.95, 1.25)


def test_a_host_with_no_marker_does_not_blank_the_session():
    session = report_of(CASES / "host_without_marker")
    assert [host.host for host in session.collectives[0].hosts] == ["worker-0", "worker-1"]
    assert "no Megascale marker on worker-1" in session.notes[0]


def test_host_callbacks_are_set_apart_and_are_no_part_of_the_stall():
    session = report_of(CASES / "host_callback")
    assert ([row.name for row in session.collectives], [row.name for row in session.callbacks]) == (
        ["psum.7_0"],
        ["callback_1"],
    )
    assert session.stall_per_step_ms == session.collectives[0].stall_ms


def test_a_host_that_traced_nothing_does_not_dilute_the_host_stall():
    (row,) = report_of(CASES / "host_stall").collectives
    traced = [host for host in row.hosts if host.host_stall_ms is not None]
    assert len(traced) == 3
    mean = sum(host.host_stall_ms * host.occurrences for host in traced) / sum(host.occurrences for host in traced)
    assert row.host_stall_ms == pytest.approx(mean, abs=0.001)


@pytest.mark.parametrize("case", ["multi_host", "overlapping", "types_and_dtypes", "two_programs", "cut_edges"])
def test_the_default_view_has_xprofs_numbers_with_the_worst_first(case):
    theirs = sorted(
        json.loads((CASES / case / "xprof.json").read_text())["ALL_HOSTS"], key=lambda row: -row["total_stall"]
    )
    assert [(row.name, row.total_stall_ms, row.slack_ms, row.bytes) for row in report_of(CASES / case).collectives] == [
        (row["rendezvous_name"], row["total_stall"], row["slack_time"], row["net_tx_bytes"]) for row in theirs
    ]


def test_all_cores_reads_each_core_and_its_own_host_events(tmp_path):
    write_session(tmp_path, [made.Host([program(wait=1_000)], waits=[1, 2, 3], traced=1, jitter=0)])
    (host,) = report_of(tmp_path, all_cores=True).collectives[0].hosts
    assert [(core.core, core.recv_done_stall_ms) for core in host.cores] == [(0, 1.0), (1, 2.0), (2, 3.0)]
    assert (host.recv_done_stall_ms, host.occurrences) == (2.0, 12)
    assert len({core.host_stall_ms for core in host.cores} - {None}) == 3


def test_a_host_whose_first_core_is_not_core_0_is_read(tmp_path):
    (core,) = read(tmp_path, SINGLE.replace(b"/device:TPU:0", b"/device:TPU:4")).cores
    assert (core.core, core.rows[0].times.stall) == (4, 950)


def test_a_nested_tuple_is_added_up(tmp_path, monkeypatch):
    flat = made.tuple_of
    monkeypatch.setattr(made, "tuple_of", lambda *shapes: flat(flat(*shapes), made.array("u32")))
    assert report_of(write_session(tmp_path, [program(megabytes=1)])).collectives[0].bytes == 1_000_004


def test_steps_that_the_profile_marks_are_used_in_place_of_programs(tmp_path, monkeypatch):
    encode = made.Plane.encode

    def with_steps(plane):
        if "XLA Ops" in plane.lines:
            for start in (0, 100):
                plane.event("Steps", plane.define("step"), start * made.MS, (start + 80) * made.MS)
        return encode(plane)

    monkeypatch.setattr(made.Plane, "encode", with_steps)
    session = report_of(write_session(tmp_path, [program()]))
    assert (session.steps, session.step_ms, session.stall_per_step_ms) == (2, 80, 0.1)


@pytest.mark.parametrize(
    ("hosts", "why"),
    [
        (made.SMALL["no_dcn"](None), "as in a job on a single slice"),
        (made.SMALL["no_hlo"](None), "lacks their HLO"),
        ([made.Host([made.Program([], [made.compute(5)])])], "runtime was active"),
        ([made.Host([made.ONE], waits=[])], "no TPU plane"),
        ([made.Host([made.sequential(made.Collective("print", ""))])], "host callbacks"),
        ([replace(made.CUT, window=(0, 2 * made.MS))], "no collective whole"),
    ],
)
def test_a_profile_with_no_traffic_says_why(tmp_path, hosts, why):
    session = report_of(write_session(tmp_path, hosts))
    assert (session.collectives, session.findings) == ([], [])
    assert why in session.no_traffic


@pytest.mark.skipif(not REAL.is_dir(), reason="XProf's own capture is not part of this repository")
def test_a_real_capture_of_one_slice():
    session = report_of(REAL)
    assert (session.accelerator, session.collectives) == ("v6e", [])
    assert "single slice" in session.no_traffic


def test_a_gzipped_file_gives_the_same(tmp_path):
    assert read(tmp_path, gzip.compress(SINGLE[:900]) + gzip.compress(SINGLE[900:])) == read(tmp_path, SINGLE)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "empty"),
        (gzip.compress(b""), "empty"),
        (SINGLE[:700], "ends in the middle"),
        (SINGLE[:-1], "ends in the middle"),
        (gzip.compress(SINGLE)[:-30], "ends in the middle"),
        (gzip.compress(SINGLE)[:-8] + b"\0" * 8, "gzip data is damaged"),
        (gzip.compress(b'{"traceEvents": []}'), "This is JSON"),
        (b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f" + bytes(60), "Riegeli"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\nsome notes about the run\n", "not an XProf profile"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "not an XProf profile"),
        (bytes(4_096), "not an XProf profile"),
        (made.hlo_proto(made.ONE), "not an XProf profile"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_profile_says_what_it_is(tmp_path, data, said):
    assert said in read(tmp_path, data).error


@pytest.mark.slow
def test_damage_anywhere_gives_an_error_or_a_table_and_never_an_exception(tmp_path):
    outcomes = Counter()

    @settings(max_examples=400, derandomize=True, deadline=None)
    @given(st.lists(st.tuples(st.integers(0, len(SINGLE) - 1), st.integers(0, 255)), min_size=1, max_size=4))
    def damage(changes):
        data = bytearray(SINGLE)
        for at, byte in changes:
            data[at] = byte
        summary = read(tmp_path, data)
        assert summary.error or report_of(tmp_path, "v4").hosts == ["a"]
        outcomes["errors" if summary.error else "tables"] += 1

    damage()
    assert min(outcomes["errors"], outcomes["tables"]) >= 10, outcomes
