"""What Temporal's histories say of the activities that workflows ran."""

import json
from typing import NamedTuple

from temporalio.client import Client


class Activities(NamedTuple):
    ordinary: int
    local: int
    troubled: int
    """This counts the activities that failed, timed out or took more than one attempt."""


async def activities_of(temporal: Client, workflow_id: str) -> Activities:
    ordinary = local = troubled = 0
    async for event in temporal.get_workflow_handle(workflow_id).fetch_history_events():
        match event.WhichOneof("attributes"):
            case "activity_task_started_event_attributes":
                ordinary += 1
                troubled += event.activity_task_started_event_attributes.attempt > 1
            case "activity_task_failed_event_attributes" | "activity_task_timed_out_event_attributes":
                troubled += 1
            case "marker_recorded_event_attributes":
                marker = event.marker_recorded_event_attributes
                if marker.marker_name == "core_local_activity":
                    local += 1
                    attempt = json.loads(marker.details["data"].payloads[0].data)["attempt"]
                    troubled += attempt > 1 or marker.HasField("failure")
    return Activities(ordinary, local, troubled)
