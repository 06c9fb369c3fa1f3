"""No container is started here. These check that the deployment asks only for what the product accepts."""

import json
import re
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from slicewright.adapters.home import Addresses, Home
from slicewright.adapters.settings import Settings, load_settings
from slicewright.cli.main import build_app
from slicewright.workers.logs import _hiding
from slicewright.workers.stack import token_for

DEPLOY = Path(__file__).parent.parent / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
SERVICES = yaml.safe_load(re.sub(r"\$\{[^}]+\}", "a-secret-of-enough-length", (DEPLOY / "compose.yaml").read_text()))[
    "services"
]
OURS = {name: service for name, service in SERVICES.items() if "build" in service}


def options_of(command):
    return get_command(build_app()).commands[command[0]].make_context(command[0], command[1:]).params


@pytest.mark.parametrize("name", OURS)
def test_each_service_has_a_command_and_settings_that_are_accepted(name, monkeypatch):
    service, options = OURS[name], options_of(OURS[name]["command"])
    for variable, value in service["environment"].items():
        monkeypatch.setenv(variable, value)
        assert (
            not variable.startswith("SLICEWRIGHT_")
            or variable.removeprefix("SLICEWRIGHT_").lower() in Settings.model_fields
        )
    settings = load_settings()
    assert (str(Home.of(settings).events), Home.of(settings).require_temporal().is_embedded) == (
        "postgresql://postgres/slicewright (slicewright_events)",
        False,
    )
    assert token_for(options.get("http_host", "127.0.0.1"), settings)
    if port := options.get("health_port") or options.get("http_port"):
        assert f"127.0.0.1:{port}/healthz" in service["healthcheck"]["test"][-1]
    assert _hiding(settings.secrets())(None, "", {"event": "with a-secret-of-enough-length"}) == {"event": "with ***"}


def test_ports_are_on_loopback_the_image_is_not_root_and_workers_have_time_to_drain():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert (len(ports), {port.split(":")[0] for port in ports}) == (5, {"127.0.0.1"})
    assert re.findall(r"^USER (.+)$", DOCKERFILE, re.MULTILINE) == ["10001"]
    assert options_of(json.loads(re.search(r"^CMD (.+)$", DOCKERFILE, re.MULTILINE)[1]))["health_port"]
    assert float(SERVICES["worker"]["stop_grace_period"].removesuffix("s")) > load_settings().drain_seconds


def test_a_local_stack_is_never_taken_for_that_of_a_database(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", "127.0.0.1:1")
    with Home(tmp_path).advertise(Addresses("127.0.0.1:2", "", "")):
        assert Home(tmp_path).require_temporal() == ("127.0.0.1:2", True)
        assert Home(tmp_path, database="postgresql://127.0.0.1/fleet").require_temporal() == ("", False)
    assert Home(tmp_path).find_temporal() is None
