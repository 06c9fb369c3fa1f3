"""The ChangeHardware workflow."""

from typing import Any

from temporalio import workflow

from ..activities.conventions import PROGRESS_QUERY
from ..activities.fleet_log import FleetLog, MaintenanceResult
from ..domain.controllers.maintenance import MaintenanceRequest
from .common import is_recorded, on_log, read_request, show_details


@workflow.defn(name="ChangeHardware")
class ChangeHardware:
    """Log a drain, its end, or a maintenance window. Slices then move off through `RepairSlice`."""

    def __init__(self) -> None:
        self._step = "Logging the change"

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> dict[str, str]:
        return {"step": self._step}

    @workflow.run
    async def run(self, *arguments: Any) -> MaintenanceResult:
        request = await read_request(MaintenanceRequest, arguments)
        logged = await on_log(FleetLog.request_maintenance, request, summary=f"Log the request to {request.action}")
        self._step = f"Logged the request to {request.action} {logged.part} at position {logged.position}"
        recorded = is_recorded(logged.witness)
        show_details(self._step, recorded=recorded)
        return MaintenanceResult(logged.part, logged.position, recorded)
