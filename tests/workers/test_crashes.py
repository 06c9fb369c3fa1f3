"""Real processes, killed with SIGKILL."""

import shutil

import pytest

from slicewright.client import StackUnreachable, StorageError
from tests.support.live import until
from tests.support.processes import descendants, is_gone, temporal_server

pytestmark = pytest.mark.slow

POD = ("--pod", "v5p,cubes=5")


async def kill(process):
    children = descendants(process)
    process.kill()
    process.wait()
    await until(lambda: all(map(is_gone, children)))


async def test_another_worker_finishes_what_a_killed_one_was_doing(shell):
    shell.up(*POD, "--no-worker")
    first = shell.spawn("worker")
    async with shell.connected() as live, live.checked():
        await live.hold("start")
        handle = await live.slices.start_create("s", "v5p", "4x4x8")
        await live.held("start")
        await kill(first)
        await live.faults.inject("host", "v5p-p0-c001-h00")
        shell.spawn("worker")
        assert (await handle.result()).cubes == ["v5p-p0-c003", "v5p-p0-c002"]


async def test_a_killed_temporal_server_is_restarted_and_its_workflows_go_on(shell):
    up = shell.up(*POD)
    async with shell.connected() as live, live.checked():
        await live.hold("connect")
        handle = await live.slices.start_create("s", "v5p", "4x4x8")
        await live.held("connect")
        server = temporal_server(up)
        server.kill()
        await until(lambda: is_gone(server))
        await live.release("connect")
        assert (await live.slices.follow(handle)).state == "ACTIVE"
        assert (await live.events("s"))[-1].workflow_id == handle.id


@pytest.mark.parametrize("temporal_survives", [True, False])
async def test_a_killed_stack_resumes_and_misses_no_fault(shell, temporal_survives):
    up = shell.up(*POD)
    worker = shell.spawn("worker")
    async with shell.connected() as live, live.checked():
        before = await live.slices.create("old", "v5p", "4x4x4")
        await live.hold("start")
        handle = await live.slices.start_create("new", "v5p", "4x4x4")
        await live.held("start")
        await kill(up)

        with pytest.raises(StackUnreachable):
            await live.slices.follow(handle)
        assert await live.slices.get("old") == before
        await live.faults.inject("host", before.hosts[0])
        await live.faults.clear("host", before.hosts[0])
        if not temporal_survives:
            assert (shell.home / "temporal.db").exists()
            for path in shell.home.glob("temporal.db*"):
                path.unlink()
        shell.up("--no-worker")

        assert (await live.slices.wait("old", "ACTIVE")).generation > before.generation
        await live.slices.wait("new", "ACTIVE")
        assert worker.poll() is None


@pytest.mark.parametrize(
    ("restored", "message"), [("events", "ahead of the log"), ("fabric", "lacks changes that the log has confirmed")]
)
async def test_changes_stop_when_one_store_is_restored_from_an_old_backup(shell, restored, message):
    await kill(shell.up(*POD))
    shutil.copytree(shell.home, shell.folder / "backup")
    up = shell.up()
    async with shell.connected() as live:
        await live.slices.create("forgotten", "v5p", "4x4x4")
    await kill(up)
    for path in shell.home.glob(f"{restored}.db*"):
        path.unlink()
    for path in (shell.folder / "backup").glob(f"{restored}.db*"):
        shutil.copy(path, shell.home)

    shell.up()

    async with shell.connected() as live:
        with pytest.raises(StorageError, match=message):
            await live.slices.create("new", "v5p", "4x4x4")
        assert message in shell.run("verify", status=1).stdout
        if restored == "fabric":
            with pytest.raises(StorageError, match=message):
                await live.client.recover()
            return
        assert [each["name"] for each in shell.json("recover")["quarantined"]] == ["forgotten"]
        assert (await live.slices.create("new", "v5p", "4x4x4")).cubes == ["v5p-p0-c001"]
        assert len(await live.holdings("forgotten")) == 48 + 16
        await live.slices.delete("forgotten")
        assert await live.holdings("forgotten") == []
        await live.verify()


async def test_a_rollout_survives_a_killed_worker(shell):
    shell.up(*POD, "--no-worker")
    first = shell.spawn("worker")
    async with shell.connected() as live, live.checked():
        for name in ("v1", "v2"):
            await live.client.templates.create(name, "ct5p-hightpu-4t")
        await live.groups.create("g", "v1", 4)
        await live.faults.inject("command", "start", effect="stall", on_call=2, times=1)
        handle = await live.groups.start_update("g", "v2")
        await live.held("start")
        await kill(first)
        shell.spawn("worker")
        assert (await handle.result())["status"]["slicewright"]["upToDate"] == 4
