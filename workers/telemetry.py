"""Traces and metrics. Nothing is exported unless the standard `OTEL_*` variables ask for it."""

import logging
import os
import sys
from importlib.metadata import entry_points
from typing import Any, Literal

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from temporalio.contrib.opentelemetry import create_tracer_provider

from ..domain.core.errors import InvalidRequest
from ..domain.core.text import quoted

_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def configure_telemetry(service: str) -> None:
    """Set up tracing and metrics. Spans are made even with no exporter, so that log lines have trace ids."""
    # A workflow's span can end in another context than it began in. That is harmless, but prints a traceback.
    logging.getLogger("opentelemetry.context").setLevel(logging.CRITICAL)
    resource = Resource.create({SERVICE_NAME: service}).merge(OTELResourceDetector().detect())
    tracing = create_tracer_provider(resource=resource)
    for exporter in _exporters("traces"):
        tracing.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)
    readers = [
        exporter if isinstance(exporter, MetricReader) else PeriodicExportingMetricReader(exporter)
        for exporter in _exporters("metrics")
    ]
    if readers:
        metrics.set_meter_provider(MeterProvider(readers, resource))


def _exporters(signal: Literal["traces", "metrics"]) -> list[Any]:
    def otlp_setting(name: str) -> str:
        return os.getenv(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")

    variable = f"OTEL_{signal.upper()}_EXPORTER"
    names = os.getenv(variable) or ("otlp" if otlp_setting("ENDPOINT") else "none")
    if os.getenv("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    exporters: list[Any] = []
    for name in (name.strip().lower() for name in names.split(",")):
        if name == "none":
            continue
        if name == "otlp":
            protocol = otlp_setting("PROTOCOL").strip().lower() or "http/protobuf"
            if protocol not in _OTLP_EXPORTERS:
                raise InvalidRequest(f"OTEL_EXPORTER_OTLP_PROTOCOL is http/protobuf or grpc, not {quoted(protocol)}.")
            name = _OTLP_EXPORTERS[protocol]
        installed = entry_points(group=f"opentelemetry_{signal}_exporter")
        if name not in installed.names:
            raise InvalidRequest(f"{variable} names {quoted(name)}, which is not installed. Use otlp, console or none.")
        kind = installed[name].load()
        exporters.append(kind(out=sys.stderr) if name == "console" else kind())  # Standard output is for results.
    return exporters
