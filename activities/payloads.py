"""Keeping what passes through Temporal under its limit of 2 MiB for a payload.

Temporal does not fail a workflow whose payload is larger. It fails the workflow's task, and tries again for ever.
"""

from temporalio.api.failure.v1 import Failure
from temporalio.converter import DefaultFailureConverter, PayloadConverter

from ..domain.core.errors import InvalidRequest, clipped
from ..domain.core.inputs import json_size
from ..domain.model.compute.bodies import MAX_RESOURCE_BYTES, Json

MAX_PAYLOAD_BYTES = 1_900_000
"""This leaves room for the defaults and ids that a workflow adds when it passes its argument on."""
_ROOM_FOR_STATUS = 100_000
_IDENTITY = ("kind", "id", "name", "selfLink", "fingerprint", "targetSize", "currentActions", "status")


def check_argument(argument: object) -> None:
    if (size := json_size(argument)) > MAX_PAYLOAD_BYTES:
        raise InvalidRequest(f"A request is at most {MAX_PAYLOAD_BYTES:,} bytes of JSON, and this has {size:,}.")


def abridged(group: Json) -> Json:
    """Leave out the largest fields of a group that is over the limit, which release 0.1.0 did not have."""
    excess = json_size(group) - MAX_RESOURCE_BYTES - _ROOM_FOR_STATUS
    if excess <= 0:
        return group
    kept = dict(group)
    for size, name in sorted(((json_size({name: value}) - 1, name) for name, value in group.items()), reverse=True):
        if excess > 0 and name not in _IDENTITY:
            excess -= size
            del kept[name]
    return kept | {"abridged": True}


class ClippingFailureConverter(DefaultFailureConverter):
    """An error may quote its input, and so be as large. The base class calls this for each of its causes too."""

    def to_failure(self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure) -> None:
        super().to_failure(exception, payload_converter, failure)
        failure.message = clipped(failure.message)
