"""Draining hardware, and maintenance windows."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from pydantic import Field

from ..core.errors import Conflict, NotFound
from ..core.events import Event
from ..core.inputs import Request
from ..core.text import LONGEST_DURATION, as_utc
from ..hardware.parts import PartKind, find_part
from ..hardware.pods import TpuPod
from ..hardware.pools import Pool
from ..model.inventory import events
from ..model.inventory.state import MaintenanceState
from ..model.transaction import Transaction

DEFAULT_MAINTENANCE_SECONDS = 60.0
MaintenanceAction = Literal["drain", "undrain", "schedule", "run", "cancel"]


class MaintenanceRequest(Request):
    action: MaintenanceAction
    part: str
    starts_at: datetime | None = None
    duration_seconds: float | None = Field(default=None, ge=0, le=LONGEST_DURATION.total_seconds())


def request_maintenance(transaction: Transaction, request: MaintenanceRequest, request_id: str) -> None:
    hardware = transaction.fleet.hardware
    part = find_part(hardware.sites, request.part, PartKind.CUBE, PartKind.HOST).id
    window = hardware.maintenance.get(part)
    match request.action:
        case "drain":
            event = events.HardwareDrained(part)
        case "undrain":
            event = events.HardwareUndrained(part)
        case "cancel":
            if window is None:
                raise NotFound(f"No maintenance is scheduled for {part}.")
            event = events.MaintenanceEnded(part, cancelled=True)
        case "schedule" | "run":
            if window and window.state is not MaintenanceState.SCHEDULED:
                raise Conflict(f"Maintenance of {part} is already {window.state.lower()}. Let it end, or cancel it.")
            seconds = request.duration_seconds
            if seconds is None:
                seconds = window.duration_seconds if window else DEFAULT_MAINTENANCE_SECONDS
            event = events.MaintenanceScheduled(part, as_utc(request.starts_at or transaction.now), seconds)
    transaction.emit(event, request_id=request_id)


def answers(logged: Event, request: MaintenanceRequest, sites: Mapping[str, TpuPod | Pool]) -> bool:
    """Whether `logged` could be the event of this request, and not of another that had the same id."""
    kinds = {
        "drain": events.HardwareDrained,
        "undrain": events.HardwareUndrained,
        "cancel": events.MaintenanceEnded,
    }
    expected = kinds.get(request.action, events.MaintenanceScheduled)
    return isinstance(logged, expected) and logged.subject == find_part(sites, request.part).id


def reconcile_windows(transaction: Transaction) -> None:
    for part in list(transaction.fleet.hardware.maintenance):
        while step := _next_step(transaction, part):
            transaction.emit(step, cause=transaction.fleet.hardware.maintenance[part].position)


def _next_step(transaction: Transaction, part: str) -> events.PartEvent | None:
    hardware = transaction.fleet.hardware
    window = hardware.maintenance.get(part)
    if window is None:
        return None
    if window.next_change_at is None:
        holders = map(transaction.slice, hardware.ledger.holders_of(window.part.unit, window.part.chips))
        occupied = any(not holder.spec.is_pinned or part not in holder.damage for holder in holders)
        return None if occupied else events.MaintenanceStarted(part)
    if window.next_change_at > transaction.now:
        return None
    running = window.state is MaintenanceState.RUNNING
    return events.MaintenanceEnded(part) if running else events.MaintenanceFellDue(part)
