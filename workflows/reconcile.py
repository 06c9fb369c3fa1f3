"""The Reconcile workflow."""

from temporalio import workflow

from ..activities.conventions import PROGRESS_QUERY, WAKE_SIGNAL
from ..activities.fleet_log import FleetLog
from .common import on_log

MAX_PASSES = 20
"""A run ends after this many passes. The watchers see any work that is left, and start another run."""


@workflow.defn(name="Reconcile")
class Reconcile:
    """Bring the log up to date with the fabric and the clock, and see that every change has a driver."""

    def __init__(self) -> None:
        self._asked_again = False
        self._counts = {"passes": 0, "drivers_started": 0}

    @workflow.signal(name=WAKE_SIGNAL)
    def wake(self) -> None:
        self._asked_again = True

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> dict[str, int]:
        return self._counts

    @workflow.run
    async def run(self) -> dict[str, int]:
        for number in range(1, MAX_PASSES + 1):
            self._asked_again = False
            if await on_log(FleetLog.reconcile_fleet, summary="Record health, and schedule what waits"):
                wakeups = await on_log(FleetLog.wake_drivers, summary="Wake or start the workflows that have work")
                self._counts["drivers_started"] += wakeups.started
            self._counts["passes"] = number
            workflow.set_current_details(f"Passes: {number}. Workflows started: {self._counts['drivers_started']}.")
            if not self._asked_again:
                break
        return self._counts
