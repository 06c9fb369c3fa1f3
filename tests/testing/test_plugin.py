import asyncio
import json
import os
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support.live import until
from tests.support.processes import descendants, is_gone

USERS_TESTS = """
import logging, os
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from temporalio.envconfig import ClientConfig
from slicewright.client import Client

PROVIDER, SETTINGS = TracerProvider(), dict(os.environ)
trace.set_tracer_provider(PROVIDER)

@pytest.mark.slicewright(pods="v9")
def test_bad_fleet(slicewright_stack): ...

@pytest.mark.slicewright(pod="v6e")
def test_bad_marker(slicewright_stack): ...

@pytest.mark.slicewright(pods="v6e")
@pytest.mark.asyncio(loop_scope="module")
async def test_that_fails(slicewright_stack):
    async with await Client.connect() as client:
        await client.slices.create("left-over", accelerator="v6e", topology="2x2")
    raise AssertionError("on purpose")

def test_that_has_no_stack():
    assert os.environ["SLICEWRIGHT_HOME"] == SETTINGS["SLICEWRIGHT_HOME"]
    assert trace.get_tracer_provider() is PROVIDER
    assert all(type(each).__module__.startswith("_pytest") for each in logging.getLogger().handlers)

def test_that_is_interrupted(slicewright_stack):
    assert ClientConfig.load_client_connect_config()["target_host"] == slicewright_stack.temporal
    raise KeyboardInterrupt
"""


def test_loading_the_plugin_imports_nothing_that_pytest_has_not():
    script = (
        "import sys, sysconfig, pytest; had = set(sys.modules); import slicewright.testing.plugin; "
        "print(*sorted(set(sys.modules) - had))"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert imported == ["slicewright", "slicewright.testing", "slicewright.testing.plugin"]


@pytest.mark.parametrize(
    "delay_is_felt",
    [
        pytest.param(False, marks=pytest.mark.slicewright(pods="v6e")),
        pytest.param(True, marks=pytest.mark.slicewright(fleet="fleet.yaml", time_scale=10_000)),
    ],
)
def test_each_test_has_the_new_stack_that_its_marker_asks_for(slicewright_stack, delay_is_felt):
    slices = slicewright_stack.client.slices
    fleet = asyncio.run(slicewright_stack.client.state())
    assert (fleet.slices, len(fleet.pods)) == ([], 2 if delay_is_felt else 1)
    # Each of these has an event loop of its own.
    handle = asyncio.run(slices.start_create("same-name", accelerator="v6e", topology="2x2"))
    asyncio.run(slices.accepted(handle))
    if delay_is_felt:
        with pytest.raises(TimeoutError, match="It is ACTIVATING"):
            asyncio.run(slices.wait("same-name", "ACTIVE", timeout=0.5))
    else:
        assert asyncio.run(slices.follow(handle)).state == "ACTIVE"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"{slicewright_stack.http}/healthz"
    ) as answer:
        assert answer.status == 200


@pytest.mark.slow
def test_a_users_run_touches_nothing_of_theirs_and_leaves_nothing_when_interrupted(temporal_binary, tmp_path):
    (tmp_path / "test_theirs.py").write_text(USERS_TESTS)
    (tmp_path / "tmp").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        address = f"127.0.0.1:{theirs.getsockname()[1]}"
        settings = {
            "TMPDIR": str(tmp_path / "tmp"),
            "SLICEWRIGHT_HOME": str(tmp_path / "home"),
            "slicewright_database_url": f"postgresql://me@{address}/fleet",
            "SLICEWRIGHT_LOG_LEVEL": "not a level",
            "TEMPORAL_ADDRESS": address,
            "TEMPORAL_PROFILE": "production",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # The others are slow to load.
        }
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--strict-markers", "-p", "slicewright", "-p", "asyncio"],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()
    for said in (
        "1 failed, 1 passed, 2 errors",
        "could not start a stack: --pod 'v9'",
        "unexpected keyword argument 'pod'",
        "on purpose",
        "Captured slicewright log",
        "slice=left-over",
        "KeyboardInterrupt",
    ):
        assert said in done.stdout, done.stdout + done.stderr
    assert not (tmp_path / "home").exists()
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.slow
async def test_nothing_is_left_when_pytest_is_killed(temporal_binary):
    script = """
import json, os, sys
from slicewright.testing.host_process import HostProcess
with HostProcess(os.environ).stack({"pods": ["v6e"], "pools": [], "fleet": None, "time_scale": 0}) as started:
    print(json.dumps(started), flush=True)
    sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        home, children = Path(json.loads(process.stdout.readline())["home"]), descendants(process)
        assert any("start-dev" in child.cmdline() for child in children)
        process.kill()
    await until(lambda: all(map(is_gone, children)))
    assert not home.parent.exists()
