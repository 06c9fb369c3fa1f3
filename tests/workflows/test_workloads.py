import json
import shlex
import subprocess

import pytest

from tests.support.live import until
from tests.support.manifests import EXAMPLES, POOL, TPU, gpus, job, queue, saved, tpus
from tests.support.processes import COMMAND, descendants, is_gone


@pytest.mark.slow
async def test_applied_workloads_run_wait_are_preempted_and_outlive_a_killed_stack(shell):
    up = shell.up("--pod", "tpu7x,cubes=3", "--pool", POOL)
    queues = queue("q", 128, TPU, "plain", preemption={"withinClusterQueue": "LowerPriority"})
    first = saved(shell.folder, *queues, job("low", 32, tpus("4x4x8"), "q", "low"), job("gpu", 2, gpus()))
    (shell.folder / "bad.yaml").write_text("kind: Job")
    shell.run("apply", "-f", first, "bad.yaml", status=2)
    async with shell.connected() as live:
        workloads = live.client.workloads
        assert await workloads.list() == []
        planned = shell.json("plan", "-f", first, "--pod", "tpu7x,cubes=3", "--pool", POOL)["workloads"]
        applied = shell.json("apply", "-f", first)["workloads"]
        assert [(each["state"], each["pod_sets"]) for each in applied] == [
            ("RUNNING", each["pod_sets"]) for each in planned
        ]

        urgent = saved(shell.folder, job("urgent", 16, tpus("4x4x4"), "q", "high"), name="urgent.yaml")
        (running,) = (await workloads.apply(urgent)).workloads
        assert (running.state, (await workloads.get("low")).waiting_for) == ("RUNNING", "quota")
        children = descendants(up)
        assert children
        up.kill()
        await until(lambda: all(map(is_gone, children)))
        for node in (running.pod_sets[0].nodes[0], applied[1]["pod_sets"][0]["nodes"][0]):
            await live.faults.inject("host", node)
        shell.up()

        async def restarted():
            return all((each.state, each.restarts) == ("RUNNING", 1) for each in (await workloads.list())[1:])

        await until(restarted)
        assert (await live.client.why("urgent")).events[0].type == "HardwareFailed"
        assert shell.json("workload", "finish", "urgent")["state"] == "FINISHED"
        assert "preempted by urgent" in shell.run("workload", "get", "low").stdout
        assert "128" in shell.run("queue", "list").stdout
        await live.verify()
        shell.run("delete", "-f", first)
        await workloads.remove("urgent")
        assert (await workloads.list(), await live.slices.list()) == ([], [])
        await live.verify()


@pytest.mark.slicewright(pools=[POOL])
@pytest.mark.slow
def test_the_fleets_nodes_can_be_piped_into_a_plan(slicewright_stack, cli):
    nodes = cli("nodes").stdout
    files = [str(EXAMPLES / "gpu-queue.yaml"), str(EXAMPLES / "gpu-levels.yaml")]
    command = [COMMAND, "plan", "-f", "-", *files, "--json"]
    piped = subprocess.run(command, input=nodes, capture_output=True, text=True, check=True)
    assert json.loads(piped.stdout)["workloads"] == cli.json(f"plan -f {shlex.join(files)} --pool {POOL}")["workloads"]
