"""Commands against a running stack."""

import json
import subprocess

from tests.support.processes import COMMAND

SLICE_FIELDS = {"name", "state", "reason", "accelerator", "topology", "twisted", "generation", "cubes", "hosts"}


def test_the_life_of_a_slice(shell):
    shell.up("--pod", "v5p,cubes=6")
    with subprocess.Popen(
        [COMMAND, "events", "--follow", "--subject", "train", "--json"], env=shell.env, stdout=subprocess.PIPE
    ) as follower:
        try:
            done = shell.run(
                "slice", "create", "train", "--accelerator", "tpu-v5p-slice", "--topology", "4X4X8", "--json"
            )
            assert json.loads(follower.stdout.readline())["type"] == "SliceRequested"
        finally:
            follower.kill()
    created = json.loads(done.stdout)
    assert set(created) >= SLICE_FIELDS
    assert "placed as v5p 4x4x8" in done.stderr

    shell.run("fault", "inject", "host", created["hosts"][0])
    repaired = shell.json("slice", "wait", "train", "--state", "ACTIVE", "--timeout", "60")
    assert repaired["cubes"] == ["v5p-p0-c002", created["cubes"][1]]
    assert shell.json("drain", repaired["cubes"][0])["moved"] == ["train"]
    assert "is not drained" in shell.run("undrain", repaired["cubes"][0]).stdout
    assert "4x8x8 twisted" in shell.run("slice", "reconfigure", "train", "--topology", "4x8x8", "--twisted").stdout
    refused = shell.json("slice", "create", "more", "--type", "v5p-256", "--no-wait", status=1)
    assert refused["error"]["cause"] == "health"
    assert (
        shell.json("slice", "create", "more", "--type", "v5p-256", "--queue", "--spot", "--no-wait")["state"]
        == "PENDING"
    )
    assert shell.json("slice", "delete", "train")["state"] == "DELETED"
    shell.run("slice", "wait", "more")
    assert shell.json("fault", "preempt", "more")["state"] == "FAILED"
    assert shell.json("verify")["ok"]


def test_maintenance_is_scheduled_run_and_cancelled(shell):
    shell.up("--pod", "v6e")
    host = shell.json("slice", "create", "s", "--type", "v6e-4")["hosts"][0]
    shell.run("maintenance", "schedule", host, "--in", "2h", "--duration", "30m")
    assert "SCHEDULED" in shell.run("maintenance", "list").stdout
    assert "Moved off it: s." in shell.run("maintenance", "run", host).stdout
    assert [(window["state"], window["duration_seconds"]) for window in shell.json("maintenance", "list")] == [
        ("RUNNING", 1800)
    ]
    shell.run("maintenance", "cancel", host)
    assert "No maintenance is scheduled" in shell.run("maintenance", "cancel", host, status=1).stderr


def test_a_bad_rollout_is_rehearsed_and_rolled_back(shell):
    shell.up("--pod", "v6e")
    template = ("--machine-type", "ct6e-standard-4t")
    made = shell.run("template", "create", "v1", *template, "--reservation", "unlisted", "--project", "p")
    assert "Warning: The fleet does not list the reservation 'unlisted'" in made.stderr
    shell.run("template", "create", "v2", *template, "--labels", "slicewright-health=never", "--project", "p")
    shell.run("health-check", "create", "ok", "--project", "p")
    group = shell.json(
        "mig", "create", "web", "--template", "v1", "--size", "3", "--health-check", "ok", "--initial-delay", "5m"
    )
    assert "/projects/p/zones/us-central1-a/" in group["selfLink"]

    stalled = shell.run(
        "mig", "update", "web", "--template", "v2", "--max-surge", "1", "--max-unavailable", "0", status=1
    )

    assert "never passed the health check" in stalled.stderr
    assert shell.json("mig", "rollback", "web")["status"]["versionTarget"]["isReached"]
    name = shell.json("mig", "instances", "web")[0]["name"]
    shell.run("vm", "stop", name, "--from-guest")
    shell.run("mig", "wait", "web")
    assert "was stopped" in shell.run("why", name).stdout
    assert shell.json("mig", "autoscale", "web", "--min", "4", "--max", "6", "--target", "0.5")["targetSize"] == 4
    assert "Deleted web." in shell.run("mig", "delete", "web").stdout


def test_the_demo_tells_its_story_and_leaves_nothing_behind(shell):
    scratch = shell.folder / "tmp"
    scratch.mkdir()
    done = shell.run("demo", "--time-scale", "0", "--json", TMPDIR=str(scratch))
    result = json.loads(done.stdout)
    assert result["verification"]["ok"]
    assert {(each["topology"], each["twisted"]) for each in result["slices"]} == {
        ("4x8x8", True),
        ("2x2x4", False),
        ("2x2x1", False),
    }
    for said in (
        "Killed worker",
        "16 of 32 VMs kept their host and rank",
        "64 are new",
        "Job finetune: RUNNING",
        "never passed the health check",
        "straggler: gradients.all-reduce on host-2",
        "All invariants hold",
    ):
        assert said in done.stderr
    assert list(scratch.iterdir()) == []
    assert not shell.home.exists()
