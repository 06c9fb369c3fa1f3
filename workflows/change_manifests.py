"""The ChangeManifests workflow."""

from typing import Any

from temporalio import workflow

from ..activities.conventions import PROGRESS_QUERY
from ..activities.fleet_log import FleetLog
from ..domain.controllers.kubernetes.requests import ManifestRequest
from .common import on_log, read_request


@workflow.defn(name="ChangeManifests")
class ChangeManifests:
    """Apply or delete manifests, or finish a workload, all in one append.

    From then on the log holds the workloads. Every decision admits what it can, and the reconciler starts a
    workflow for each slice that they need, so nothing has to keep running while they wait.
    """

    def __init__(self) -> None:
        self._step = "Checking the manifests"

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> dict[str, str]:
        return {"step": self._step}

    @workflow.run
    async def run(self, *arguments: Any) -> dict[str, int]:
        request = read_request(ManifestRequest, arguments)
        position = await on_log(
            FleetLog.request_manifests, request, summary=f"Check and log the request to {request.action}"
        )
        self._step = f"Logged the request to {request.action} at position {position}"
        workflow.set_current_details(self._step)
        return {"position": position}
