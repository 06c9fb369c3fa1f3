"""Which request a workflow run works on.

Retries, resets and continue-as-new keep the request. A cron's firings share a first run id too, but each is a request
of its own.
"""

import json
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.api.enums.v1 import ContinueAsNewInitiator
from temporalio.api.history.v1 import WorkflowExecutionStartedEventAttributes
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from ..domain.core.errors import StorageBusy
from ..domain.core.events import Author, Record
from ..domain.views.answers import is_news

RPC_TIMEOUT = timedelta(seconds=5)


async def request_id_of(client: Client, workflow_id: str, run_id: str | None) -> str | None:
    """Return the id that `read_request` gives this run's request, or None if Temporal does not have the run."""
    started = await _start_of(client, workflow_id, run_id)
    while started:
        if chosen := _chosen_id(started):
            return chosen
        is_retry = started.initiator == ContinueAsNewInitiator.CONTINUE_AS_NEW_INITIATOR_RETRY
        is_continued = started.initiator == ContinueAsNewInitiator.CONTINUE_AS_NEW_INITIATOR_WORKFLOW
        if not is_continued and not (is_retry and started.cron_schedule):
            return started.original_execution_run_id if started.cron_schedule else started.first_execution_run_id
        earlier = await _start_of(client, workflow_id, started.continued_execution_run_id)
        if earlier is None:  # Retention has deleted it, so the earliest run that is still named stands for the request.
            return started.continued_execution_run_id if started.cron_schedule else started.first_execution_run_id
        started = earlier
    return None


def witness(request: Record, ended_by: Author | None) -> str:
    """Return the calling activity's run id if the request's status is news to that run, and otherwise nothing.

    The workflow compares it with its own run id, since a reset replays the results of an earlier run's activities.
    """
    info = activity.info()
    run = Author(info.workflow_id or "", info.workflow_run_id or "")
    return run.run_id if is_news(request, ended_by, run) else ""


class Runs:
    def __init__(self, client: Client) -> None:
        self._client = client

    @activity.defn(name="identify_request")
    async def identify_request(self) -> str:
        info = activity.info()
        try:
            return await request_id_of(self._client, info.workflow_id or "", info.workflow_run_id) or ""
        except RPCError as error:
            raise StorageBusy(f"The workflow's earlier runs cannot be read for now: {error.message}") from error


async def _start_of(
    client: Client, workflow_id: str, run_id: str | None
) -> WorkflowExecutionStartedEventAttributes | None:
    events = client.get_workflow_handle(workflow_id, run_id=run_id).fetch_history_events(
        page_size=1, rpc_timeout=RPC_TIMEOUT
    )
    try:
        return (await anext(events)).workflow_execution_started_event_attributes
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return None
        raise


def _chosen_id(started: WorkflowExecutionStartedEventAttributes) -> str | None:
    with suppress(LookupError, TypeError, ValueError, RecursionError):  # The argument may be anything.
        if isinstance(chosen := json.loads(started.input.payloads[0].data)["request_id"], str):
            return chosen
    return None
