"""How events change groups and their resources."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from ...core.events import MAX_FOLLOWERS, Driver, Record
from . import events
from .refs import Kind
from .state import ComputeState, CurrentAction, Group, Instance, Resource

Fields = dict[str, Any]
LONGEST_STABILISATION = timedelta(hours=1)
_UNSELECTED: Fields = {"selected": None, "forced": False}
_NO_STALL: Fields = {"stall": "", "stall_kind": ""}


def apply(compute: ComputeState, record: Record) -> None:
    match record.event:
        case events.ReservationAdded(reservation):
            compute.reservations += (reservation,)
        case events.ResourceStored(ref, body):
            old = compute.resources.get(ref.path)
            new = Resource(ref, body, record.position, record.time)
            compute.resources[ref.path] = replace(old, body=body) if old else new
        case events.ResourceDeleted(ref):
            del compute.resources[ref.path]
        case events.GroupDeleted(ref):
            del compute.groups[ref.path]
        case events.GroupConfigured(ref, config) if ref.path not in compute.groups:
            position, time = record.position, record.time
            compute.groups[ref.path] = Group(ref, config, position, time, position, time, record.cause or 0, position)
        case events.GroupEvent(ref):
            group = compute.groups[ref.path]
            changes = {"settled": False} | _changes(compute, group, record)
            compute.groups[ref.path] = replace(group, position=record.position, changed_at=record.time, **changes)
        case events.OperationAccepted(ref, awaits=awaits) if ref.kind is Kind.GROUP and ref.path in compute.groups:
            if awaits != "nothing":  # The group reports afresh, so that this request too gets an answer.
                group = compute.groups[ref.path]
                followers = (*group.followers, Driver(record.request_id or "", record.author))[-MAX_FOLLOWERS:]
                asked = {"settled": False, "cause": record.position, "followers": followers} | _NO_STALL
                compute.groups[ref.path] = replace(group, **asked)
        case events.OperationAccepted() | events.OperationRefused() | events.VmEndRequested():
            pass
        case other:
            raise TypeError(f"The group fold has no rule for {type(other).__name__}")


def _changes(compute: ComputeState, group: Group, record: Record) -> Fields:
    match record.event:
        case events.GroupConfigured(config=config):
            return {"config": config, "revision": record.position}
        case events.GoalChanged():
            return _unselect_all(group)
        case events.GroupResized(size=size):
            spare_names = group.reserved_names if size >= group.size else ()
            return {"size": size, "revision": record.position, "cause": record.position, "reserved_names": spare_names}
        case events.AutoscalerLinked(autoscaler=autoscaler):
            return {"autoscaler": autoscaler, "autoscaled_since": record.time}
        case events.LoadChanged(load=load):
            recent = (past for past in group.past_loads if record.time - past[1] < LONGEST_STABILISATION)
            peaks = (*(past for past in recent if past[0] > group.load), (group.load, record.time))
            return {"load": load, "past_loads": peaks}
        case events.GroupDriverAssigned(request_id=request_id, awaits=awaits):
            driver = Driver(request_id, record.author)
            return {"driver": driver, "driver_awaits": awaits, "followers": group.followers or (driver,)}
        case events.GroupStalled(reason=reason, cause=cause):
            return {"stall": reason, "stall_kind": cause}
        case events.GroupUnstalled():
            return _NO_STALL
        case events.GroupSettled(reached=reached):
            return _settled(group, reached)
        case events.GroupDeletionStarted():
            return {"deleting": True, "size": 0, "reserved_names": ()}
        case events.NamesReserved(names=names):
            return {"reserved_names": group.reserved_names + names}
        case events.InstancesLaunched() as launched:
            return _launch(compute, group, launched, record)
        case _:
            return _instance_changes(group, record)


def _instance_changes(group: Group, record: Record) -> Fields:
    match record.event:
        case events.InstancesStarted(names=names):
            return _edit(group, names, action=CurrentAction.VERIFYING, since=record.time, last_error="")
        case events.InstancesReady(names=names):
            return _edit(group, names, action=CurrentAction.NONE, failures=0)
        case events.InstancesLeftFailed(names=names):
            return _edit(group, names, action=CurrentAction.NONE)
        case events.LaunchFailed(names=names, reason=reason):
            return _edit(group, names, failed=True, launched=False, since=record.time, last_error=reason)
        case events.InstancesRefreshed(names=names, version=version):
            refreshed: Fields = {"version": version, "since": record.time} | _UNSELECTED
            serving = tuple(name for name in names if group.instances[name].action is CurrentAction.NONE)
            return _edit(replace(group, **_edit(group, names, **refreshed)), serving, action=CurrentAction.REFRESHING)
        case events.RecreationStarted(names=names, version=version, is_repair=is_repair):
            fresh: Fields = {
                "version": version,
                "launched": False,
                "healthy": None,
                "last_error": "",
                "cause": record.position,
            }
            fresh |= {} if is_repair else _UNSELECTED | {"failures": 0}
            return _edit(group, names, failed=is_repair, action=CurrentAction.RECREATING, **fresh)
        case events.InstancesRetired(names=names):
            return _edit(group, names, action=CurrentAction.DELETING, **_UNSELECTED)
        case events.InstancesRemoved(names=names):
            gone = set(names)
            return {"instances": {name: kept for name, kept in group.instances.items() if name not in gone}}
        case events.UpdatesSelected(names=names, floor=floor, forced=forced):
            return _edit(group, names, selected=floor, forced=forced)
        case events.InstanceHealthSet(names=names, healthy=healthy):
            # The minimum ready time runs from when a VM turns healthy.
            is_verifying = all(group.instances[name].action is not CurrentAction.NONE for name in names)
            return _edit(
                group, names, healthy=healthy, **(Fields(since=record.time) if healthy and is_verifying else {})
            )
        case other:
            raise TypeError(f"The group fold has no rule for {type(other).__name__}")


def _edit(group: Group, names: tuple[str, ...], *, failed: bool = False, **fields: Any) -> Fields:
    instances = group.instances.copy()
    for name in names:
        instances[name] = replace(instances[name], **({"failures": instances[name].failures + failed} | fields))
    return {"instances": instances}


def _unselect_all(group: Group) -> Fields:
    return _edit(group, tuple(name for name, instance in group.instances.items() if instance.selected), **_UNSELECTED)


def _launch(compute: ComputeState, group: Group, event: events.InstancesLaunched, record: Record) -> Fields:
    instances = group.instances.copy()
    for name, slice_name in event.slices.items():
        compute.serial += 1
        new = Instance(
            name, compute.serial, event.version, slice_name, CurrentAction.CREATING, record.time, record.time
        )
        instances[name] = replace(instances[name], slice=slice_name, launched=True) if name in instances else new
    return {
        "instances": instances,
        "reserved_names": tuple(name for name in group.reserved_names if name not in instances),
    }


def _settled(group: Group, reached: bool) -> Fields:
    changes = {"settled": True} | _NO_STALL | _unselect_all(group)
    if reached and not group.config.goal.canary and group.config.goal not in group.reached_goals[-1:]:
        changes["reached_goals"] = (*group.reached_goals[-1:], group.config.goal)
    if reached or group.driver_awaits != "rollout":  # A paused rollout keeps its workflow.
        changes |= {"driver": None, "driver_awaits": "nothing"}
    if reached:
        changes["followers"] = ()
    return changes
