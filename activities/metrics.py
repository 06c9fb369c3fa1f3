"""The control plane's metrics. They cost nothing until a meter provider is set."""

from collections.abc import Callable, Iterable, Sequence

from opentelemetry import metrics

from ..domain.core.events import Record
from ..domain.model.fleet import Fleet
from ..domain.model.slices.events import SliceActivated
from ..domain.model.slices.spec import ChangeKind
from ..domain.views.capacity import pod_usage

_BUCKET_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600, 3_600)
_meter = metrics.get_meter("slicewright")
_durations = {
    operation: _meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=_BUCKET_SECONDS)
    for operation, name, description in (
        (
            ChangeKind.CREATE,
            "slicewright.slice.time_to_active",
            "From the request to ACTIVE, queueing included",
        ),
        (ChangeKind.REPAIR, "slicewright.slice.time_to_repair", "From the start of a repair to ACTIVE again"),
    )
}


def record_durations(before: Fleet, committed: Sequence[Record]) -> None:
    """Only the process that commits an activation measures it, so each is counted once."""
    for record in committed:
        slice_ = before.slices.get(record.event.subject) if isinstance(record.event, SliceActivated) else None
        if slice_ and slice_.change and slice_.change.kind in _durations:
            seconds = (record.time - slice_.change.started_at).total_seconds()
            _durations[slice_.change.kind].record(seconds, {"accelerator": slice_.spec.shape.accelerator})


def observe_chips(current: Callable[[], Fleet]) -> None:
    def observe(_: metrics.CallbackOptions) -> Iterable[metrics.Observation]:
        for pod in pod_usage(current().hardware):
            for state in ("free", "in_use", "broken", "drained"):
                yield metrics.Observation(
                    getattr(pod, state), {"pod": pod.id, "accelerator": pod.accelerator, "state": state}
                )

    _meter.create_observable_gauge("slicewright.chips", [observe], "{chip}", "Chips by state")
