"""Resources in Compute Engine's own JSON. `base` is the URL that their links begin with."""

from collections import Counter
from datetime import datetime
from typing import Any, cast

from pydantic.alias_generators import to_camel

from ..controllers.compute.status import Census
from ..core.events import Record
from ..model.compute import events
from ..model.compute.bodies import Json
from ..model.compute.lookup import find_instance
from ..model.compute.refs import GLOBAL, Kind, Query, Ref
from ..model.compute.state import CurrentAction, Group, Instance, Resource, fingerprint, instance_ref
from ..model.fleet import Fleet
from ..model.slices.state import SliceState
from .slices import VmView, view_vms

_LINKS = {"instanceTemplate", "healthCheck", "workloadPolicy", "target", "zone"}
_ALL_ACTIONS = [
    *CurrentAction,
    "CREATING_WITHOUT_RETRIES",
    "ABANDONING",
    "RESTARTING",
    "STARTING",
    "STOPPING",
    "SUSPENDING",
    "RESUMING",
]
_ERROR_CODES = {"unhealthy": "HEALTH_CHECK_FAILED", "budget": "BUDGET_EXHAUSTED", "failure": "CREATION_FAILED"}
"""For the causes of a stall that are not a lack of room."""


def view(fleet: Fleet, ref: Ref, base: str) -> Json:
    if ref.kind is Kind.GROUP:
        return view_group(fleet, fleet.compute.groups[ref.path], base)
    if ref.kind is Kind.INSTANCE:
        group, _ = find_instance(fleet.compute, Query(ref.kind, ref.name, ref.project, ref.location))
        return next(iter(view_instances(fleet, group, base, only=ref.name)), Json())
    return _view_resource(fleet, fleet.compute.resource(ref), base)


def view_group(fleet: Fleet, group: Group, base: str) -> Json:
    census, config = Census(fleet, group), group.config
    body: Json = _linked(config.body, base)
    for field, calculated in zip(("maxSurge", "maxUnavailable"), config.update.budget(group.size), strict=True):
        body["updatePolicy"][field]["calculated"] = calculated
    quotas = config.goal.quotas(group.size)
    for entry, version in zip(body["versions"], reversed(config.goal.versions), strict=True):
        entry.setdefault("targetSize", {})["calculated"] = quotas[version]
    actions = Counter[str](instance.action for instance in census.all)
    actions[CurrentAction.CREATING] += group.size if config.bulk and not census.all else 0
    return (
        _identity(group.ref, group.created_position, group.created_at, base)
        | body
        | {
            "fingerprint": fingerprint(group),
            "targetSize": group.size,
            "instanceGroup": f"{base}projects/{group.ref.project}/{group.ref.location}/instanceGroups/{group.ref.name}",
            "currentActions": {to_camel(action.lower()): actions[action] for action in _ALL_ACTIONS},
            "status": _status(census, base),
        }
    )


def view_managed_instances(fleet: Fleet, group: Group, base: str) -> list[Json]:
    census = Census(fleet, group)
    vms = _vms(census)
    if group.config.bulk and not vms:
        return []  # A BULK group has no VM until all fit.
    return [_managed(census, instance, vms.get(instance.name), base) for instance in census.all]


def view_instances(fleet: Fleet, group: Group, base: str, only: str | None = None) -> list[Json]:
    """Those that exist: a VM that waits for room, or was deleted, is only an entry of its group."""
    census = Census(fleet, group)
    vms = _vms(census)
    return [
        _instance(census, instance, vms[instance.name], base)
        for instance in census.all
        if instance.name in vms and only in (None, instance.name)
    ]


def view_errors(fleet: Fleet, group: Group) -> list[Json]:
    """What is wrong now."""
    problems = [(_ERROR_CODES.get(group.stall_cause, "ZONE_RESOURCE_POOL_EXHAUSTED"), group.stall)]
    problems.append(("ACCELERATOR_TOPOLOGY_FAILED", Census(fleet, group).slice_failure))
    time = _timestamp(group.changed_at)
    return [{"error": {"code": code, "message": message}, "timestamp": time} for code, message in problems if message]


def view_operation(record: Record, base: str) -> Json:
    """Always DONE, which says that the request is recorded, and keeps Google's client from polling Google."""
    accepted = record.event
    assert isinstance(accepted, events.OperationAccepted)
    ref, name, time = accepted.ref, f"operation-{record.position}", _timestamp(record.time)
    is_basic = accepted.verb in ("insert", "delete", "patch", "update", "stop")
    _, is_from_client, client_id = (record.request_id or "").partition("/requestId/")
    return (
        {"kind": "compute#operation", "id": str(record.position), "name": name, "status": "DONE", "progress": 100}
        | {"operationType": accepted.verb if is_basic else f"compute.{ref.kind}.{accepted.verb}"}
        | {"insertTime": time, "startTime": time, "endTime": time, "targetLink": base + ref.path}
        | {"selfLink": f"{base}projects/{ref.project}/{ref.location}/operations/{name}"}
        | _place(ref, base)
        | ({"clientOperationId": client_id} if is_from_client else {})
        | (
            {"warnings": [{"code": "NOT_CRITICAL_ERROR", "message": text} for text in accepted.warnings]}
            if accepted.warnings
            else {}
        )
    )


def _view_resource(fleet: Fleet, resource: Resource, base: str) -> Json:
    ref = resource.ref
    shown = _identity(ref, resource.created_position, resource.created_at, base)
    if ref.kind is not Kind.AUTOSCALER:
        return shown | resource.body | ({"status": "READY"} if ref.kind is Kind.POLICY else {})
    size = fleet.compute.groups[resource.body["target"]].size
    return shown | _linked(resource.body, base) | {"status": "ACTIVE", "recommendedSize": size}


def _status(census: Census, base: str) -> Json:
    group, config = census.group, census.config
    counts = Counter(vm.status.lower() for vm in _vms(census).values())
    waits_for_room = config.bulk and bool(group.size) and not counts and not census.slice_failure
    status: Json = {
        "isStable": census.is_stable,
        "versionTarget": {"isReached": census.is_reached},
        "currentInstanceStatuses": dict(counts),
        "slicewright": {
            "reason": census.slice_failure or group.stall,
            "upToDate": len(census.live) - len(census.outdated),
            "available": census.available,
            "load": group.load,
            "slices": [slice_.name for slice_ in census.slices] if config.is_multi_host else [],
        },
    }
    if group.autoscaler:
        status["autoscaler"] = base + group.autoscaler.path
    if config.bulk:
        forming = any(instance.action is CurrentAction.CREATING for instance in census.all)
        status["bulkInstanceOperation"] = Json(inProgress=waits_for_room or forming)
        if group.stall:
            check = {
                "timestamp": _timestamp(group.changed_at),
                "error": _errors(_ERROR_CODES.get(group.stall_cause, "ZONE_RESOURCE_POOL_EXHAUSTED"), group.stall),
            }
            status["bulkInstanceOperation"]["lastProgressCheck"] = check
    if config.slice_shape and config.is_multi_host:
        status["appliedAcceleratorTopologies"] = [_topology(census, config.slice_shape.topology)]
    return status


def _topology(census: Census, topology: str) -> Json:
    slice_ = next(iter(census.slices), None)
    state = slice_.state if slice_ and slice_.state is not SliceState.PENDING else SliceState.INCOMPLETE
    details: Json = {"timestamp": _timestamp(slice_.changed_at if slice_ else census.group.changed_at)}
    if slice_ and slice_.reason and state not in (SliceState.ACTIVATING, SliceState.DEACTIVATING):
        details["error"] = _errors(f"ACCELERATOR_TOPOLOGY_{state}", slice_.reason)
    return {"acceleratorTopology": topology, "state": state.value, "stateDetails": details}


def _managed(census: Census, instance: Instance, vm: VmView | None, base: str) -> Json:
    version = {"instanceTemplate": base + instance.version.template.path}
    shown: Json = {
        "name": instance.name,
        "instance": base + instance_ref(census.group, instance.name).path,
        "id": str(instance.serial),
        "currentAction": instance.action.value,
        "targetStatus": "DELETED" if instance.action is CurrentAction.DELETING else "RUNNING",
        "version": version | ({"name": instance.version.name} if instance.version.name else {}),
    }
    slice_ = census.slice_of(instance)
    if vm:
        shown |= {"instanceStatus": vm.status.value, "slicewright": {"host": vm.host, "slice": vm.slice}}
    if check := census.config.health_check:
        shown["instanceHealth"] = [
            {"healthCheck": base + check.path, "detailedHealthState": census.health_of(instance)}
        ]
    if slice_ and slice_.blocked and slice_.change:
        shown["lastAttempt"] = {"errors": _errors("ZONE_RESOURCE_POOL_EXHAUSTED", slice_.reason)}
    elif instance.last_error:
        shown["lastAttempt"] = {"errors": _errors("CREATION_FAILED", instance.last_error)}
    return shown


def _instance(census: Census, instance: Instance, vm: VmView, base: str) -> Json:
    ref, template = instance_ref(census.group, instance.name), census.template(instance.version)
    inherited = {
        key: value
        for key, value in template.body["properties"].items()
        if key in ("labels", "metadata", "tags", "scheduling")
    }
    machine = template.properties.machine_type.rpartition("/")[2]
    return (
        _identity(ref, instance.serial, instance.created_at, base)
        | inherited
        | {
            "machineType": f"{base}projects/{ref.project}/{ref.location}/machineTypes/{machine}",
            "status": vm.status.value,
        }
        | {"resourceStatus": {"physicalHost": vm.host}}
    )


def _vms(census: Census) -> dict[str, VmView]:
    return {vm.name: vm for slice_ in census.slices for vm in view_vms(slice_)}


def _identity(ref: Ref, number: int, created_at: datetime, base: str) -> Json:
    identity = {"kind": ref.kind.api_kind, "id": str(number), "name": ref.name, "selfLink": base + ref.path}
    return identity | {"creationTimestamp": _timestamp(created_at)} | _place(ref, base)


def _place(ref: Ref, base: str) -> Json:
    if ref.location == GLOBAL:
        return {}
    return {ref.location.partition("s/")[0]: f"{base}projects/{ref.project}/{ref.location}"}


def _linked(value: Any, base: str, key: str = "") -> Any:
    """A copy, with the stored paths as URLs."""
    if isinstance(value, dict):
        return {name: _linked(item, base, name) for name, item in cast(Json, value).items()}
    if isinstance(value, list):
        return [_linked(item, base) for item in cast(list[Any], value)]
    return base + value if key in _LINKS and isinstance(value, str) and value.startswith("projects/") else value


def _errors(code: str, message: str) -> Json:
    return {"errors": [{"code": code, "message": message}]}


def _timestamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds")
