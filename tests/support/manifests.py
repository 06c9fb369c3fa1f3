"""Builders of manifests, and the in-memory world with workloads."""

import json
from pathlib import Path

from slicewright.adapters.manifests.reader import Reading
from slicewright.domain.controllers.kubernetes.requests import ManifestRequest, find_workload, request_manifests
from slicewright.domain.hardware.labels import DEFAULT_LEVELS
from slicewright.domain.hardware.pools import Pool
from slicewright.domain.model.inventory.events import PoolAdded
from slicewright.domain.views.kubernetes import view_workload
from tests.support.world import World

EXAMPLES = Path(__file__).parent.parent.parent / "examples/manifests"
POOL = "a3-ultragpu-8g,name=gpus,blocks=2,subblocks=4,hosts=16"
KUEUE, GKE, GPU, TPU = "kueue.x-k8s.io/", "cloud.google.com/", "nvidia.com/gpu", "google.com/tpu"


def obj(kind, name, spec=None, *, labels=None, annotations=None, **top):
    return {"kind": kind, "metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec, **top}


def template(resources, selector=None, annotations=None, **spec):
    containers = [{"name": "c", "resources": {"limits": resources}}]
    return {
        "metadata": {"annotations": annotations},
        "spec": {"containers": containers, "nodeSelector": selector, **spec},
    }


def tpus(topology, chips=4, accelerator="tpu7x", **selector):
    selector |= {f"{GKE}gke-tpu-accelerator": accelerator}
    if accelerator == "tpu7x":
        return template({TPU: chips}, selector, {f"{GKE}gke-tpu-slice-topology": topology})
    return template({TPU: chips}, selector | {f"{GKE}gke-tpu-topology": topology})


def gpus(mode="required", level="subblock"):
    return template({GPU: 8}, annotations={f"{KUEUE}podset-{mode}-topology": f"{GKE}gce-topology-{level}"})


def job(name, pods, pod_template, queue=None, priority=None, annotations=None, **spec):
    labels = {f"{KUEUE}queue-name": queue, f"{KUEUE}priority-class": priority}
    return obj(
        "Job", name, {"parallelism": pods, "template": pod_template, **spec}, labels=labels, annotations=annotations
    )


def job_set(name, replicas, pods, pod_template, **spec):
    jobs = [{"name": "j", "replicas": replicas, "template": {"spec": {"parallelism": pods, "template": pod_template}}}]
    return obj("JobSet", name, {"replicatedJobs": jobs, **spec})


def queue(name, nominal, resource=GPU, flavor="tas", limits=None, **spec):
    """With its flavor and topology, and the priority classes `low` and `high`."""
    quota = {"name": resource, "nominalQuota": nominal, **(limits or {})}
    groups = [{"coveredResources": [resource], "flavors": [{"name": flavor, "resources": [quota]}]}]
    return [
        obj("Topology", "t", {"levels": [{"nodeLabel": level} for level in DEFAULT_LEVELS]}),
        obj("ResourceFlavor", "tas", {"topologyName": "t", "nodeLabels": {f"{GKE}gke-nodepool": "gpus"}}),
        obj("ResourceFlavor", "plain"),
        obj("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups, **spec}),
        obj("LocalQueue", name, {"clusterQueue": name}),
        *(obj("WorkloadPriorityClass", level, value=value) for level, value in (("low", -1), ("high", 1))),
    ]


def saved(folder, *objects, name="m.yaml"):
    (folder / name).write_text("\n---\n".join(json.dumps(each, indent=1) for each in objects))
    return folder / name


class WorkloadWorld(World):
    def __init__(self, folder, *pods, subblocks=2, hosts=4):
        super().__init__(*pods)
        self.folder = folder
        self.write(lambda transaction: transaction.emit(PoolAdded(Pool("gpus", "a3-ultragpu-8g", 1, subblocks, hosts))))

    def apply(self, *objects, action="apply", settle=True):
        reading = Reading([saved(self.folder, *objects)], {})
        reading.check(self.fleet)
        self.ask(request_manifests, ManifestRequest(action=action, manifests=reading.manifests))
        if settle:
            self.settle()

    def end(self, name):
        self.ask(request_manifests, ManifestRequest(action="finish", keys=(name,)))
        self.settle()

    def workload(self, name):
        return view_workload(self.fleet, find_workload(self.fleet, name))

    def nodes(self, name):
        return self.workload(name).pod_sets[0].nodes

    def running(self):
        return {each.spec.name for each in self.fleet.cluster.workloads.values() if each.state == "RUNNING"}
