"""Groups in the in-memory world."""

from slicewright.client import MULTI_HOST
from slicewright.domain.controllers.compute.inputs import ComputeCall, UpdateRequest
from slicewright.domain.controllers.compute.requests import decide_call
from slicewright.domain.controllers.compute.templates import RESERVATION_KEY
from slicewright.domain.hardware.reports import VmReport
from slicewright.domain.model.compute.lookup import find_group
from slicewright.domain.model.compute.refs import Kind, Query
from slicewright.domain.views import compute as views
from tests.support.world import World

NEVER = {"labels": {"slicewright-health": "never"}}
SPOT = {"scheduling": {"provisioningModel": "SPOT"}}
CHECKED = {"autoHealingPolicies": [{"healthCheck": "check", "initialDelaySec": 300}]}
SLICE = MULTI_HOST | {"resourcePolicies": {"workloadPolicy": "slice"}}


def reserved(name):
    return {
        "reservationAffinity": {
            "consumeReservationType": "SPECIFIC_RESERVATION",
            "key": RESERVATION_KEY,
            "values": [name],
        }
    }


class GroupWorld(World):
    """It starts with the templates v1, v2 and bad, the health check `check`, and the 4x4 policy `slice`."""

    def __init__(self, *pods, machine="ct6e-standard-4t"):
        super().__init__(*(pods or ["v6e"]))
        self.machine = machine
        self.template("v1")
        self.template("v2", labels={"release": "2"})
        self.template("bad", **NEVER)
        self.call("insert", "check", kind=Kind.HEALTH_CHECK)
        self.policy("slice", "4x4")

    def call(self, verb, name="g", /, *, kind=Kind.GROUP, project=None, location=None, settle=True, **body):
        call = ComputeCall.of(verb=verb, kind=kind, name=name, project=project, location=location, body=body)
        request = self.ask(decide_call, call)
        if settle:
            self.settle()
        return request

    def template(self, name, **properties):
        return self.call("insert", name, kind=Kind.TEMPLATE, properties={"machineType": self.machine} | properties)

    def policy(self, name, topology, **fields):
        policy = {"type": "HIGH_THROUGHPUT", "acceleratorTopology": topology} | fields
        return self.call("insert", name, kind=Kind.POLICY, workloadPolicy=policy)

    def group(self, size, template="v1", name="g", **fields):
        return self.call("insert", name, instanceTemplate=template, targetSize=size, **fields)

    def update(self, template, settle=True, **options):
        return self.call(
            "startUpdate", settle=settle, **UpdateRequest.of(name="g", template=template, **options).call().body
        )

    def state_of(self, name="g"):
        return find_group(self.fleet.compute, Query(Kind.GROUP, name))

    def view(self, name="g"):
        return views.view_group(self.fleet, self.state_of(name), "")

    def vms(self, name="g"):
        return views.view_managed_instances(self.fleet, self.state_of(name), "")

    def templates(self):
        return sorted(vm["version"]["instanceTemplate"].rpartition("/")[2] for vm in self.vms())

    def names(self):
        return [vm["name"] for vm in self.vms()]

    def hosts(self):
        return [vm["slicewright"]["host"] for vm in self.vms()]

    def statuses(self):
        return [vm.get("instanceStatus") for vm in self.vms()]

    def topology_state(self):
        return self.view()["status"]["appliedAcceleratorTopologies"][0]["state"]

    def reason(self):
        return self.view()["status"]["slicewright"]["reason"]

    def end_vm(self, name, delete=False):
        slice_ = self.fleet.slices[self.state_of().instances[name].slice]
        if self.machinery.end_vm(slice_.name, slice_.generation, name, delete=delete):
            self.reports.append(VmReport(len(self.reports) + 1, slice_.name, slice_.generation, name, delete))
