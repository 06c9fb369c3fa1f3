"""What clients, workflows and activities agree on in Temporal."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from textwrap import shorten
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.common import Priority, SearchAttributeKey, SearchAttributePair, TypedSearchAttributes
from temporalio.contrib.pydantic import PydanticPayloadConverter, pydantic_data_converter
from temporalio.converter import CompositePayloadConverter
from temporalio.exceptions import ApplicationError

from ..domain.core.errors import Failure, InvalidRequest
from .payloads import ClippingFailureConverter

NAMESPACE = "default"
TASK_QUEUE = "slicewright"
PROFILE_QUEUE = "slicewright-profiles"
RECONCILE_ID = "reconcile"
WAKE_SIGNAL = "wake"
PROGRESS_QUERY = "progress"
TASK_TIMEOUT = timedelta(seconds=5)
"""A worker that dies in a local activity delays its workflow by this long. Temporal's default is 10 s."""
URGENT = Priority(priority_key=1)
"""Temporal hands out the tasks of repairs and of the reconciler ahead of all others in the task queue."""

SLICE = SearchAttributeKey.for_keyword("Slice")
POD = SearchAttributeKey.for_keyword("Pod")
ACCELERATOR = SearchAttributeKey.for_keyword("Accelerator")
GROUP = SearchAttributeKey.for_keyword("InstanceGroup")
SEARCH_ATTRIBUTES = (SLICE, POD, ACCELERATOR, GROUP)


def searchable_by(slice_name: str) -> TypedSearchAttributes:
    return TypedSearchAttributes([SearchAttributePair(SLICE, slice_name)])


def as_summary(text: str) -> str:
    """Temporal limits a summary's size, and the names in one are the user's."""
    return shorten(text, 200, placeholder="...")


def application_error(failure: Failure) -> ApplicationError:
    details = [failure.cause] if failure.cause else []
    return ApplicationError(failure.message, *details, type=failure.type, non_retryable=True)


def failure_of(error: ApplicationError) -> Failure:
    return Failure(error.type or "", error.message, next(iter(error.details), None))


_ENCODINGS = tuple(PydanticPayloadConverter().converters.values())


class _PayloadConverter(CompositePayloadConverter):
    def __init__(self) -> None:
        """Share the encodings.

        Each workflow run gets a converter, and would otherwise build its pydantic readers anew.
        """
        super().__init__(*_ENCODINGS)

    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        try:
            return super().from_payloads(payloads, type_hints)
        except Exception as error:
            if type_hints:
                raise
            # Any other error in decoding a workflow's argument would be retried for ever.
            unreadable = InvalidRequest("The argument is not JSON. Give one JSON object, encoded as json/plain.")
            raise application_error(Failure.of(unreadable)) from error


DATA_CONVERTER = replace(
    pydantic_data_converter, payload_converter_class=_PayloadConverter, failure_converter_class=ClippingFailureConverter
)
