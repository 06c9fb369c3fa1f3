"""Screening the `OTEL_*` variables. OpenTelemetry raises on many a bad value, and on some while it is imported.

It reads them from the environment itself, so a bad one is taken out of the environment before it is imported.
"""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from ..domain.core.text import quoted

_LARGEST = 2**31 - 1
_SAMPLERS = ("always_on", "always_off", "traceidratio")


@dataclass(frozen=True, slots=True)
class _Rule:
    names: str
    """This is a pattern for what follows `OTEL_`."""
    accepts: Callable[[str], bool]
    expected: str


def _one_of(names: str, *choices: str) -> _Rule:
    return _Rule(names, lambda value: value.lower() in choices, f"one of {', '.join(choices)}")


def _number(names: str, kind: Callable[[str], float], least: float, most: float, expected: str) -> _Rule:
    return _Rule(names, lambda value: least <= kind(value) <= most, expected)


def _installed(names: str, group: str, *others: str) -> _Rule:
    def accepts(value: str) -> bool:
        from importlib.metadata import entry_points

        return {name.strip() for name in value.split(",")} <= {*entry_points(group=group).names, *others}

    return _Rule(names, accepts, "installed")


_READ_BY_ANY_PROGRAM = (
    _number("[A-Z_]*(COUNT|LENGTH)_LIMIT", int, 0, _LARGEST, "a count"),
    _installed("PROPAGATORS", "opentelemetry_propagator", "none"),
    _installed("PYTHON_CONTEXT", "opentelemetry_context"),
    _installed("PYTHON_TRACER_PROVIDER", "opentelemetry_tracer_provider"),
    _installed("PYTHON_METER_PROVIDER", "opentelemetry_meter_provider"),
)
"""These are read on import or on first use, whether or not anything is exported."""
_OTLP = "EXPORTER_OTLP_(TRACES_|METRICS_)?"
_READ_BY_OUR_COMMANDS = (
    # Temporal's workers need a tracer provider that is safe under replay, and a provider can be set only once.
    _Rule("PYTHON_(TRACER|METER|LOGGER)_PROVIDER", lambda _: False, "slicewright's own provider"),
    _installed("EXPERIMENTAL_RESOURCE_DETECTORS", "opentelemetry_resource_detector", "*"),
    _one_of("TRACES_SAMPLER", *_SAMPLERS, *(f"parentbased_{each}" for each in _SAMPLERS)),
    _number("TRACES_SAMPLER_ARG", float, 0, 1, "a ratio from 0 to 1"),
    _number("BSP_(MAX_[A-Z_]+|SCHEDULE_DELAY|EXPORT_TIMEOUT)", int, 1, _LARGEST, "a whole number above 0"),
    _number(f"(METRIC_EXPORT_|{_OTLP})(INTERVAL|TIMEOUT)", float, 0.001, _LARGEST, "a number above 0"),
    _one_of("METRICS_EXEMPLAR_FILTER", "always_on", "always_off", "trace_based"),
    _one_of(f"{_OTLP}PROTOCOL", "http/protobuf", "grpc"),
    _one_of(f"{_OTLP}COMPRESSION", "gzip", "deflate", "none"),
)
ignored: list[str] = []
"""This has a sentence for each variable that this process has dropped, until a warning reports them."""


def drop_unusable_settings(*, in_our_command: bool) -> None:
    """Drop bad variables. In another's program, drop only those on which OpenTelemetry would fail in any case."""
    rules = (*_READ_BY_OUR_COMMANDS, *_READ_BY_ANY_PROGRAM) if in_our_command else _READ_BY_ANY_PROGRAM
    for name in sorted(name for name in os.environ if name.startswith("OTEL_")):
        rule = next((rule for rule in rules if re.fullmatch(f"OTEL_{rule.names}", name)), None)
        if rule is None:
            continue
        if not (value := os.environ[name].strip()):
            if not name.endswith("_LIMIT"):  # An empty limit means that there is none.
                del os.environ[name]
        elif _accepts(rule, value):
            os.environ[name] = value
        else:
            del os.environ[name]
            ignored.append(f"{name} is ignored, since {quoted(value)} is not {rule.expected}.")


def _accepts(rule: _Rule, value: str) -> bool:
    try:
        return rule.accepts(value)
    except ValueError:
        return False


def prepare_for_sdk() -> None:
    """Make OpenTelemetry safe to import into the program that uses the SDK."""
    drop_unusable_settings(in_our_command=False)
    if ignored:
        warn(ignored)
        ignored.clear()


def warn(problems: list[str]) -> None:
    sentences = " ".join(dict.fromkeys(problems))
    logging.getLogger("slicewright").warning("Telemetry: %s Requests are not affected.", sentences)
