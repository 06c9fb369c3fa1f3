import asyncio
import json
from contextlib import suppress

import psutil
import pytest

from slicewright.client import NotFound, OperationFailed, analyze_profiles
from slicewright.domain.model.profiles.events import Tally
from tests.support.live import failure_of, until
from tests.support.make_profiles import blob
from tests.support.processes import is_gone
from tests.support.profiles import CASES, program, write_session


def many_files(folder, count, salt):
    profile = (CASES / "single" / "worker-0.xplane.pb").read_bytes()
    for number in range(count):
        (run := folder / f"run-{number // 4}").mkdir(parents=True, exist_ok=True)
        (run / f"worker-{number % 4}.xplane.pb").write_bytes(profile + blob(4, f"{salt}-{number}"))
    return folder


def parsers(process):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if "pool_process" in child.cmdline()[-1] else []
    return found


async def test_a_batch_gives_what_local_analysis_gives_and_the_log_records_it(live, tmp_path):
    (tmp_path / "empty.xplane.pb").touch()
    paths, seen = [CASES, tmp_path / "empty.xplane.pb"], []
    analysis = await live.client.profiles.analyze(
        paths, accelerator="v4", all_cores=True, on_progress=lambda *counts: seen.append(counts)
    )
    local = await asyncio.to_thread(analyze_profiles, paths, accelerator="v4", all_cores=True, home=tmp_path / "home")
    assert (list(analysis.sessions), analysis.errors) == (list(local.sessions), local.errors)
    assert (len(analysis.sessions), seen[-1]) == (16, (24, 24))

    asked, ended = await live.events(analysis.batch)
    assert (asked.type, ended.type, ended.cause) == ("AnalysisRequested", "AnalysisEnded", asked.position)
    batch = (await live.client.profiles.list())[-1]
    assert (batch.state, batch.sessions, batch.files) == ("DONE", 16, analysis.files)
    assert sum(batch.findings.values()) == sum(len(session.findings) for session in local.sessions)
    assert (await live.client.profiles.analyze(paths, all_cores=True)).files == Tally(0, 23, 1)
    with pytest.raises(NotFound, match=f"Did you mean {analysis.batch}"):
        await live.client.profiles.get(analysis.batch[:-1])


async def test_any_client_can_start_one_and_the_same_request_is_one_batch(live):
    argument = {"paths": [str(CASES / "multi_host")], "request_id": "nightly"}
    first = await (await live.start("AnalyzeProfiles", argument)).result()
    assert (first["state"], first["sessions"], first["findings"]["slow-receiver"]) == ("DONE", 1, 1)
    assert await (await live.start("AnalyzeProfiles", argument)).result() == first | {"recorded": True}
    assert len(await live.events(first["batch"])) == 2


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ({"path": "x"}, "Did you mean paths"),
        ({"paths": [""]}, "paths.0"),
        ({"paths": ["x"], "accelerator": "v9"}, "not an accelerator"),
        ({"paths": ["/no/such/folder"]}, "no such file or folder"),
        ({"cursor": {}}, "not a field"),
    ],
)
async def test_bad_input_fails_the_workflow_with_its_cause(live, argument, said):
    error = await failure_of(await live.start("AnalyzeProfiles", argument))
    assert (error.type, said in error.message) == ("InvalidRequest", True)


@pytest.mark.slow
async def test_a_long_batch_continues_as_new_with_bounded_concurrency_and_small_payloads(live, tmp_path):
    handle = await live.client.profiles.start_analyze(many_files(tmp_path, 1_000, "long"), concurrency=2)
    analysis = await live.client.profiles.follow(handle)
    assert (analysis.files, len(analysis.sessions)) == (Tally(parsed=1_000), 250)
    events = (
        await live.plain.get_workflow_handle(handle.id, run_id=handle.first_execution_run_id).fetch_history()
    ).events
    assert events[-1].HasField("workflow_execution_continued_as_new_event_attributes")
    assert max(event.ByteSize() for event in events) < 4_000
    open_now = most = 0
    for event in events:
        if event.HasField("activity_task_scheduled_event_attributes"):
            assert event.activity_task_scheduled_event_attributes.task_queue.name == "slicewright-profiles"
            most = max(most, open_now := open_now + 1)
        open_now -= event.HasField("activity_task_completed_event_attributes")
    assert most == 2


@pytest.mark.slow
async def test_a_repair_goes_on_while_every_parser_is_stuck_and_a_cancelled_batch_is_logged(live, tmp_path):
    await live.client.profiles.analyze(many_files(tmp_path / "warm", 30, "warm"))
    stuck = parsers(psutil.Process())
    assert stuck
    for parser in stuck:
        parser.suspend()
    try:
        handle = await live.client.profiles.start_analyze(many_files(tmp_path / "next", 30, "next"))
        batch = await live.client.profiles.accepted(handle)
        before = await live.slices.create("a", "v5p", "4x4x4")
        await live.faults.inject("host", before.hosts[0])
        await live.slice_when("a", lambda now: now.state == "ACTIVE" and now.cubes != before.cubes)
        assert (await handle.query("progress"))["batch"] == batch
        await handle.cancel()
        with pytest.raises(OperationFailed, match="was stopped"):
            await live.client.profiles.follow(handle)
        assert (await live.client.profiles.list())[-1].state == "CANCELLED"
    finally:
        for parser in stuck:
            parser.resume()


@pytest.mark.slow
async def test_another_worker_finishes_a_killed_ones_batch_and_redoes_nothing(shell):
    shell.up("--pod", "v6e", SLICEWRIGHT_PROFILE_PROCESSES="0")
    worker = shell.spawn("worker", "--profiles-only")
    folder = many_files(shell.folder / "logs", 240, "killed")
    async with shell.connected() as live:
        handle = await live.client.profiles.start_analyze(folder, concurrency=1)

        async def done_so_far():
            return (await handle.query("progress")).get("done", {}).get("parsed")

        await until(done_so_far)
        orphans = parsers(psutil.Process(worker.pid))
        assert orphans
        worker.kill()
        await until(lambda: all(map(is_gone, orphans)))
        batch = await live.client.profiles.accepted(handle)
        finished = [session for session in (await live.client.profiles.get(batch)).sessions if len(session.hosts) == 4]
        assert 0 < len(finished) < 60
        for session in finished:  # They could not be parsed again now.
            write_session(folder / session.path, [program(name="overwritten")])
        shell.spawn("worker", "--profiles-only")
        await live.client.profiles.follow(handle)
    shown = shell.json("profile", "show", batch)
    assert (len(shown["sessions"]), shown["errors"]) == (60, [])
    assert "overwritten" not in json.dumps(shown)
