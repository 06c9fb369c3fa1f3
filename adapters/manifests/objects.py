"""Kueue's objects in every API version, Nodes, and GKE's Slices."""

from ...domain.core.errors import InvalidRequest
from ...domain.core.text import counted
from ...domain.hardware import labels
from ...domain.hardware.shapes import resolve_shape
from ...domain.model.kubernetes.nodes import PODS, UNIT, Node, Requirement
from ...domain.model.kubernetes.queues import (
    ClusterQueue,
    Flavor,
    LocalQueue,
    PriorityClass,
    Quota,
    ResourceGroup,
    Topology,
)
from ...domain.model.kubernetes.spec import Queues, SliceObjectSpec
from ...domain.model.slices.names import check_new_name
from ...domain.scheduling.nodes.simulated import PODS_PER_NODE
from .fields import Field
from .pods import requirements, taints, tolerations
from .tpus import DYNAMIC_TYPES, NEEDS_DYNAMIC_SLICING

QUEUE_KINDS = ("Topology", "ResourceFlavor", "ClusterQueue", "LocalQueue", "WorkloadPriorityClass", "PriorityClass")
_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def namespace_of(document: Field) -> str:
    namespace = document.at("metadata.namespace")
    if namespace.is_unfilled:
        namespace.warn("The namespace is an unfilled placeholder, so it is taken as `default`.")
        return "default"
    return namespace.text() or "default"


def read_queue_object(queues: Queues, kind: str, name: str, document: Field) -> None:
    spec = document["spec"]
    match kind:
        case "Topology":
            levels = tuple(level["nodeLabel"].required() for level in spec["levels"].items())
            if not 1 <= len(levels) <= 16 or len(set(levels)) != len(levels) or labels.HOSTNAME in levels[:-1]:
                raise spec["levels"].error(f"A Topology has 1 to 16 distinct levels, with {labels.HOSTNAME} only last.")
            queues.topologies[name] = Topology(name, levels)
        case "ResourceFlavor":
            node_labels, topology = spec["nodeLabels"].texts(), spec["topologyName"].text() or None
            if topology and not node_labels:
                raise spec["topologyName"].error(
                    "A flavor with a topology needs at least one entry in nodeLabels. Add one."
                )
            queues.flavors[name] = Flavor(
                name, node_labels, taints(spec["nodeTaints"]), tolerations(spec["tolerations"]), topology
            )
        case "ClusterQueue":
            queues.cluster_queues[name] = _cluster_queue(name, spec)
        case "LocalQueue":
            spec.warn_unhonoured("stopPolicy", "fairSharing")
            namespace = namespace_of(document)
            queues.local_queues[f"{namespace}/{name}"] = LocalQueue(name, namespace, spec["clusterQueue"].required())
        case _:
            value = document["value"].integer(0, least=-(2**31))
            queues.priority_classes[name if kind != "PriorityClass" else f"pod/{name}"] = PriorityClass(name, value)


def read_node(name: str, document: Field) -> Node:
    status = document["status"]
    allocatable = {
        key: value.quantity() for key, value in (status["allocatable"] or status["capacity"]).entries().items()
    }
    ready = all(each["status"].flag() for each in status["conditions"].items() if each["type"].text() == "Ready")
    schedulable = ready and not document.at("spec.unschedulable").flag()
    own = {labels.HOSTNAME: name} | document.at("metadata.labels").texts()
    return Node(name, own, {PODS: PODS_PER_NODE * UNIT} | allocatable, taints(document.at("spec.taints")), schedulable)


def read_slice(name: str, document: Field) -> SliceObjectSpec:
    spec, where = document["spec"], document.at("metadata.name")
    if spec["type"].text() not in DYNAMIC_TYPES:
        raise spec["type"].error(f"{NEEDS_DYNAMIC_SLICING}. Set spec.type to that.")
    try:
        check_new_name(name)
        where = spec["topology"]
        shape = resolve_shape(spec["type"].text(), where.text())
    except InvalidRequest as error:
        raise (where.wrong("a value") if where.is_unfilled else where.error(str(error))) from None
    listed = spec["partitionIds"]
    ids = tuple(each.required() for each in listed.items())
    if len(set(ids)) != len(ids):
        raise listed.error("A partition id is listed twice. List each once.")
    if ids and len(ids) != shape.unit_count:
        raise listed.error(
            f"{shape.topology} takes {counted(shape.unit_count, 'partition id')}, not {len(ids)}. Make them agree."
        )
    spec.warn_unhonoured("nodeSelector")
    return SliceObjectSpec(
        name, shape, ids, document.at("metadata.annotations")["slice.gke.io/retry-on-failure"].flag()
    )


def _cluster_queue(name: str, spec: Field) -> ClusterQueue:
    spec.warn_unhonoured(
        "fairSharing", "flavorFungibility", "admissionChecks", "admissionChecksStrategy", "admissionScope"
    )
    for path in ("stopPolicy", "preemption.borrowWithinCohort.policy"):
        if spec.at(path).text() not in ("", "None", "Never"):
            spec.warn_unhonoured(path)
    selector = spec["namespaceSelector"]
    rules = (
        *(Requirement(key, "In", (value,)) for key, value in selector["matchLabels"].texts().items()),
        *requirements(selector["matchExpressions"]),
    )
    if any(rule.key != _NAMESPACE_NAME for rule in rules):
        selector.warn(f"Of a namespace's labels only {_NAMESPACE_NAME} is known, so the others are taken to match.")
    return ClusterQueue(
        name,
        tuple(map(_resource_group, spec["resourceGroups"].items())),
        tuple(rule for rule in rules if rule.key == _NAMESPACE_NAME) if selector else None,
        spec["queueingStrategy"].choice("BestEffortFIFO", "StrictFIFO") == "StrictFIFO",
        spec["cohortName"].text() or spec["cohort"].text() or None,
        spec.at("preemption.withinClusterQueue").choice("Never", "LowerPriority", "LowerOrNewerEqualPriority"),
        spec.at("preemption.reclaimWithinCohort").choice("Never", "LowerPriority", "Any"),
    )


def _resource_group(group: Field) -> ResourceGroup:
    covered = tuple(each.required() for each in group["coveredResources"].items())
    flavors: dict[str, dict[str, Quota]] = {}
    for flavor in group["flavors"].items():
        quotas = {
            each["name"].required(): Quota(
                each["nominalQuota"].quantity(),
                *(each[limit].quantity() if each[limit] else None for limit in ("borrowingLimit", "lendingLimit")),
            )
            for each in flavor["resources"].items()
        }
        if quotas.keys() != set(covered):
            raise flavor.error(f"A flavor needs a quota for exactly the coveredResources: {', '.join(covered)}.")
        flavors[flavor["name"].required()] = quotas
    return ResourceGroup(covered, flavors)
