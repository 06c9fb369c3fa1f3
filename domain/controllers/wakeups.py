"""Which workflows have to be started or told of something."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ..core.events import Driver, Record
from ..model.fleet import Fleet
from .controller import PendingWork
from .decide import CONTROLLERS


def pending_work(fleet: Fleet, now: datetime, grace: timedelta) -> list[PendingWork]:
    return [work for controller in CONTROLLERS for work in controller.pending_work(fleet, now, grace)]


def workflows_to_wake(before: Fleet, after: Fleet, committed: Sequence[Record]) -> dict[Driver, int]:
    """Return the waiting workflows that these events concern, each with its slice's latest generation."""
    return {
        workflow: generation
        for record in committed
        for controller in CONTROLLERS
        for workflow, generation in controller.wakeups(before, after, record.event)
        if workflow.run.workflow_id != record.author.workflow_id  # The writer knows already.
    }
