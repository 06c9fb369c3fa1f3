"""How each event changes the hardware."""

from ...core.events import Record
from ...hardware.parts import find_part
from ..rules import Rules
from . import events
from .condition import Outage
from .state import Hardware, MaintenanceState, Window

HARDWARE_RULES = Rules[Hardware]()


@HARDWARE_RULES.add
def _pod_added(hardware: Hardware, event: events.PodAdded, record: Record) -> None:
    hardware.pods[event.pod.id] = event.pod


@HARDWARE_RULES.add
def _pool_added(hardware: Hardware, event: events.PoolAdded, record: Record) -> None:
    hardware.pools[event.pool.id] = event.pool


@HARDWARE_RULES.add
def _failed(hardware: Hardware, event: events.HardwareFailed, record: Record) -> None:
    hardware.faults[event.part] = Outage(find_part(hardware.sites, event.part), record.position)
    hardware.health_cursor = event.cursor


@HARDWARE_RULES.add
def _recovered(hardware: Hardware, event: events.HardwareRecovered, record: Record) -> None:
    hardware.faults.pop(event.part, None)
    hardware.health_cursor = event.cursor


@HARDWARE_RULES.add
def _vms_reported(hardware: Hardware, event: events.PreemptionReported | events.VmEndReported, record: Record) -> None:
    hardware.health_cursor = event.cursor


@HARDWARE_RULES.add
def _drained(hardware: Hardware, event: events.HardwareDrained, record: Record) -> None:
    hardware.drains[event.part] = Outage(find_part(hardware.sites, event.part), record.position)


@HARDWARE_RULES.add
def _undrained(hardware: Hardware, event: events.HardwareUndrained, record: Record) -> None:
    hardware.drains.pop(event.part, None)


@HARDWARE_RULES.add
def _maintenance_scheduled(hardware: Hardware, event: events.MaintenanceScheduled, record: Record) -> None:
    part = find_part(hardware.sites, event.part)
    window = Window(part, record.position, MaintenanceState.SCHEDULED, event.starts_at, event.duration_seconds)
    hardware.maintenance[event.part] = window


@HARDWARE_RULES.add
def _maintenance_fell_due(hardware: Hardware, event: events.MaintenanceFellDue, record: Record) -> None:
    old = hardware.maintenance[event.part]
    due = Window(old.part, record.position, MaintenanceState.DUE, old.starts_at, old.duration_seconds)
    hardware.maintenance[event.part] = due


@HARDWARE_RULES.add
def _maintenance_started(hardware: Hardware, event: events.MaintenanceStarted, record: Record) -> None:
    old = hardware.maintenance[event.part]
    running = Window(old.part, record.position, MaintenanceState.RUNNING, record.time, old.duration_seconds)
    hardware.maintenance[event.part] = running


@HARDWARE_RULES.add
def _maintenance_ended(hardware: Hardware, event: events.MaintenanceEnded, record: Record) -> None:
    del hardware.maintenance[event.part]
