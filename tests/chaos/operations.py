"""Requests as any Temporal client would send them, each with what it should leave behind."""

import uuid
from dataclasses import dataclass

from slicewright.adapters.manifests.reader import Reading
from slicewright.domain.controllers.compute.inputs import ComputeCall, UpdateRequest
from slicewright.domain.controllers.kubernetes.requests import ManifestRequest
from slicewright.domain.controllers.slices.inputs import CreateRequest, ReconfigureRequest, RepairRequest, SliceRequest
from slicewright.domain.core.inputs import Request
from slicewright.domain.model.compute.refs import Kind
from slicewright.domain.model.kubernetes.spec import Manifests
from tests.support.manifests import saved

GONE, THERE, ENDED = "gone", "there", "the end of"


@dataclass(frozen=True)
class Operation:
    workflow: str
    request: Request
    leaves: dict
    """The facts, as `audit.facts_of` names them, that hold if it succeeds and no later request changes them."""

    @property
    def id(self):
        return self.request.request_id


def _operation(workflow, request, leaves):
    return Operation(workflow, request.model_copy(update={"request_id": uuid.uuid4().hex}), leaves)


def create_slice(name, topology, **options):
    request = CreateRequest.of(name=name, accelerator="v5p", topology=topology, **options)
    return _operation("CreateSlice", request, {f"slice {name}": topology})


def reconfigure_slice(name, topology):
    request = ReconfigureRequest.of(name=name, topology=topology)
    return _operation("ReconfigureSlice", request, {f"slice {name}": topology})


def repair_slice(name):
    return _operation("RepairSlice", RepairRequest.of(name=name), {})


def delete_slice(name):
    return _operation("DeleteSlice", SliceRequest.of(name=name), {f"slice {name}": GONE})


def _command(verb, name, kind=Kind.GROUP, **body):
    return ComputeCall.of(verb=verb, kind=kind, name=name, body=body)


def create_template(name):
    properties = {"machineType": "ct5p-hightpu-4t", "labels": {"release": name}}
    return _operation("ChangeCompute", _command("insert", name, Kind.TEMPLATE, properties=properties), {})


def create_group(name, template, size):
    command = _command("insert", name, instanceTemplate=template, targetSize=size)
    return _operation("ChangeCompute", command, {f"size of {name}": size, f"template of {name}": template})


def resize_group(name, size):
    return _operation("ResizeGroup", _command("resize", name, size=size), {f"size of {name}": size})


def update_group(name, template):
    command = UpdateRequest.of(name=name, template=template, max_surge=1, max_unavailable=1).call()
    return _operation("RollingUpdate", command, {f"template of {name}": template})


def delete_group(name):
    return _operation("ChangeCompute", _command("delete", name), {f"size of {name}": GONE, f"template of {name}": GONE})


def read_manifests(folder, *objects):
    reading = Reading([saved(folder, *objects)], {})
    reading.check(None)
    return reading.manifests


def apply_manifests(manifests):
    leaves = {f"workload {spec.key}": THERE for spec in manifests.workloads}
    return _operation("ChangeManifests", ManifestRequest(action="apply", manifests=manifests), leaves)


def finish_workload(spec):
    return _operation(
        "ChangeManifests", ManifestRequest(action="finish", keys=(spec.key,)), {f"{ENDED} {spec.key}": THERE}
    )


def delete_workload(spec):
    request = ManifestRequest(action="delete", manifests=Manifests(workloads=(spec,)))
    return _operation("ChangeManifests", request, {f"workload {spec.key}": GONE})


def deletions(fleet):
    return [
        *(delete_slice(name) for name, slice_ in fleet.slices.items() if not slice_.spec.owner),
        *(delete_group(group.ref.name) for group in fleet.compute.groups.values()),
        *(delete_workload(workload.spec) for workload in fleet.cluster.workloads.values()),
    ]
