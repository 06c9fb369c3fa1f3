"""Structured logs, on standard error."""

import logging
import sys

import structlog
from opentelemetry import trace
from structlog.typing import EventDict, Processor
from temporalio import activity, workflow
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter

from ..adapters.settings import Settings


def configure_logs(settings: Settings) -> None:
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        _add_ids,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[_drop_on_replay, *common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=lambda *_: logging.getLogger("slicewright"),
    )
    renderer = (
        structlog.processors.JSONRenderer() if as_json else structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
    )
    handler = logging.StreamHandler(sys.stderr)
    last: list[Processor] = [
        _hiding(settings.secrets()),
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        renderer,
    ]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=last, foreign_pre_chain=common))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("slicewright").setLevel(logging.DEBUG)
    # An activity's failure is logged once, without the traceback that Temporal would add.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    quiet_temporal_core(logging.DEBUG if settings.log_level == "debug" else logging.ERROR)


def quiet_temporal_core(level: int = logging.ERROR) -> None:
    """Route the Rust core's own lines through `logging`. Left alone, it prints them on standard output."""
    logger = logging.getLogger("temporalio.core")
    logger.setLevel(level)
    forwarded = LoggingConfig(
        TelemetryFilter("WARN", "ERROR"), LogForwardingConfig(logger, append_target_to_name=False)
    )
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=forwarded)), error_if_already_set=False)


def _hiding(secrets: list[str]) -> Processor:
    """Return a processor that redacts secrets. We log none, but libraries' messages and tracebacks may hold them."""

    def hide(_logger: object, _method: str, line: EventDict) -> EventDict:
        for key in ("event", "exception") if secrets else ():
            for secret in secrets if key in line else ():
                line[key] = str(line[key]).replace(secret, "***")
        return line

    return hide


def _drop_on_replay(_logger: object, _method: str, line: EventDict) -> EventDict:
    if workflow.in_workflow() and workflow.unsafe.is_replaying_history_events():
        raise structlog.DropEvent
    return line


def _add_ids(_logger: object, _method: str, line: EventDict) -> EventDict:
    if workflow.in_workflow():
        line["workflow_id"] = workflow.info().workflow_id
    elif activity.in_activity():
        line["workflow_id"] = activity.info().workflow_id
    span = trace.get_current_span().get_span_context()
    if span.is_valid:
        line["trace_id"] = trace.format_trace_id(span.trace_id)
    return line
