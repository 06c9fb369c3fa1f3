"""Which workflows have to be started or told of something."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ..core.events import Driver, Record
from ..model.compute.events import MILESTONES
from ..model.fleet import Fleet
from ..model.slices.events import REMARKS, DriverAssigned, SliceEvent, SlicePlaced
from .compute.wakeups import pending_group_work
from .controller import PendingWork
from .slices.wakeups import pending_slice_work


def pending_work(fleet: Fleet, now: datetime, grace: timedelta) -> list[PendingWork]:
    return [*pending_slice_work(fleet, now, grace), *pending_group_work(fleet, now, grace)]


def workflows_to_wake(before: Fleet, after: Fleet, committed: Sequence[Record]) -> dict[Driver, int]:
    """The waiting workflows that these events may concern, each with its slice's latest generation."""
    told: dict[Driver, int] = {}
    for record in committed:
        event = record.event
        if isinstance(event, MILESTONES) and (group := before.compute.groups.get(event.ref.path)):
            told |= dict.fromkeys(group.followers, 0)
        elif isinstance(event, SliceEvent) and not isinstance(event, (*REMARKS, DriverAssigned)):
            old, new = before.slices.get(event.name), after.slices.get(event.name)
            if old and old.change:
                waiting = [old.change.driver, *(() if isinstance(event, SlicePlaced) else old.change.followers)]
                told |= dict.fromkeys(filter(None, waiting), new.generation if new else after.generation)
    return {
        driver: generation
        for driver, generation in told.items()
        if driver.run.workflow_id != committed[0].author.workflow_id
    }
