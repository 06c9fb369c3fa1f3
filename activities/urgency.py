"""Telling an activity that its workflow is urgent.

Temporal shows an activity only a priority of its own, and not the one that it inherits. So a header carries that to
local activities, whose headers no history records.
"""

from contextvars import ContextVar
from typing import Any

from temporalio import activity, worker, workflow
from temporalio.api.common.v1 import Payload

from .conventions import URGENT

HEADER = "slicewright-urgent"
URGENT_WORKFLOWS = ("Reconcile", "RepairSlice")
"""These are urgent in ordinary activities too, and when a client has started one with no priority."""
_has_header = ContextVar("has_urgent_header", default=False)


def is_urgent() -> bool:
    return _has_header.get() or activity.info().workflow_type in URGENT_WORKFLOWS


class Urgency(worker.Interceptor):
    def workflow_interceptor_class(
        self, input: worker.WorkflowInterceptorClassInput
    ) -> type[worker.WorkflowInboundInterceptor]:
        return _Run

    def intercept_activity(self, next: worker.ActivityInboundInterceptor) -> worker.ActivityInboundInterceptor:
        return _Activity(next)


class _Run(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        super().init(_Steps(outbound))


class _Steps(worker.WorkflowOutboundInterceptor):
    def start_local_activity(self, input: worker.StartLocalActivityInput) -> workflow.ActivityHandle[Any]:
        if self.info().priority.priority_key == URGENT.priority_key:
            input.headers = {**input.headers, HEADER: Payload()}
        return super().start_local_activity(input)


class _Activity(worker.ActivityInboundInterceptor):
    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        _has_header.set(HEADER in input.headers)  # Each activity runs in a task, and so a context, of its own.
        return await super().execute_activity(input)
