"""A bad telemetry setting costs one warning that names it, and never a request."""

import json
import logging
import os
import subprocess
import sys
import urllib.request

import pytest

from slicewright.adapters.telemetry_settings import drop_unusable_settings
from slicewright.workers import telemetry

NOWHERE = "http://127.0.0.1:1"
BAD = {
    "OTEL_METRICS_EXPORTER": "prometheus",
    "OTEL_TRACES_EXPORTER": "otlp,carrier-pigeon",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
    "OTEL_PROPAGATORS": "tracecontext,b4",
    "OTEL_PYTHON_CONTEXT": "none",
    "OTEL_PYTHON_METER_PROVIDER": "none",
    "OTEL_PYTHON_TRACER_PROVIDER": "none",
    "OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "none",
    "OTEL_TRACES_SAMPLER": "sometimes",
    "OTEL_TRACES_SAMPLER_ARG": "nan",
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many",
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "-1",
    "OTEL_BSP_MAX_QUEUE_SIZE": "0",
    "OTEL_BSP_SCHEDULE_DELAY": "5s",
    "OTEL_METRIC_EXPORT_INTERVAL": "1e99",
    "OTEL_METRICS_EXEMPLAR_FILTER": "some",
    "OTEL_EXPORTER_OTLP_TIMEOUT": "10s",
    "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "zstd",
}
BAD_DESTINATIONS = {
    "OTEL_EXPORTER_OTLP_ENDPOINT": "http://user:s3cret@127.0.0.1:port",
    "OTEL_EXPORTER_OTLP_HEADERS": "Authorization: Bearer s3cret",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "key=s3cret%0A",
    "OTEL_EXPORTER_OTLP_CERTIFICATE": "/no/such/file",
    "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": __file__,
    "OTEL_EXPORTER_OTLP_CLIENT_KEY": __file__,
}


@pytest.fixture
def configure(monkeypatch, caplog):
    """Sets telemetry up as a command does, but leaves this process's providers alone. Returns the warnings."""
    library, providers = logging.getLogger("opentelemetry"), []
    monkeypatch.setattr(library, "handlers", library.handlers)
    monkeypatch.setattr(library, "propagate", library.propagate)
    monkeypatch.setattr(telemetry.trace, "set_tracer_provider", providers.append)
    monkeypatch.setattr(telemetry.metrics, "set_meter_provider", providers.append)

    def run(env):
        for name, value in ({"OTEL_EXPORTER_OTLP_ENDPOINT": NOWHERE} | env).items():
            monkeypatch.setenv(name, value)
        drop_unusable_settings(in_our_command=True)
        telemetry.configure_telemetry("tests")
        return caplog.messages

    yield run
    for provider in providers:
        provider.shutdown()


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize(("name", "value"), (BAD | BAD_DESTINATIONS).items(), ids=list(BAD | BAD_DESTINATIONS))
def test_each_bad_setting_is_named_in_one_warning_that_has_no_secret(configure, protocol, name, value):
    (warning,) = configure({"OTEL_EXPORTER_OTLP_PROTOCOL": protocol, name: value})
    assert name in warning
    assert "s3cret" not in warning


def test_good_settings_are_kept_and_give_no_warning(configure):
    good = {
        "OTEL_PROPAGATORS": "tracecontext, baggage",
        "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": "0.25",
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer a==, team=b%20c",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "2.5",
    }
    assert configure(good) == []
    assert good.items() <= os.environ.items()


def test_settings_at_odds_with_each_other_are_one_warning_and_later_failures_add_none(configure, caplog):
    configure({"OTEL_BSP_MAX_QUEUE_SIZE": "1", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2", "OTEL_RESOURCE_ATTRIBUTES": "a"})
    logging.getLogger("opentelemetry.exporter").error("Failed to export")
    (warning,) = caplog.messages
    assert "max_queue_size" in warning


def test_a_collector_that_keeps_failing_is_one_warning(configure, caplog):
    configure({})
    for _ in range(3):
        logging.getLogger("opentelemetry.exporter").error("Failed to export")
    assert caplog.messages == ["Telemetry: Failed to export. Requests are not affected."]


@pytest.mark.slow
def test_every_kind_of_process_works_with_all_of_them_at_once(shell):
    shell.env |= BAD | {"OTEL_EXPORTER_OTLP_ENDPOINT": NOWHERE, "OTEL_EXPORTER_OTLP_HEADERS": "s3cret"}
    processes = [
        shell.up("--pod", "v6e", "--no-worker"),
        shell.spawn("worker"),
        shell.spawn("serve", "--http-port", "0"),
    ]
    done = shell.run("slice", "create", "s", "--type", "v6e-4", "--json")
    assert json.loads(done.stdout)["state"] == "ACTIVE"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"{processes[-1].ready['http']}/healthz").status == 200
    program = (
        "import asyncio; from slicewright.client import Client\n"
        "async def main(): await (await Client.connect()).slices.delete('s')\n"
        "asyncio.run(main())"
    )
    sdk = subprocess.run([sys.executable, "-c", program], env=shell.env, capture_output=True, text=True, check=True)
    for said in (done.stderr, sdk.stderr, *(process.log.read_text() for process in processes)):
        (warning,) = [line for line in said.splitlines() if "OTEL_" in line or "Telemetry" in line]
        assert "OTEL_PROPAGATORS" in warning
        assert "Traceback" not in said
