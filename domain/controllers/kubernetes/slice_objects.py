"""GKE's Slice objects: formed on exactly the partitions that they list, and never repaired."""

import re

from ...core.text import listed, quoted
from ...hardware import labels
from ...hardware.grid import CUBE, spelled
from ...hardware.placement import Placement
from ...hardware.pods import pod_of
from ...model.fleet import Fleet
from ...model.kubernetes.events import SliceObjectChecked, SliceObjectRemoved
from ...model.kubernetes.spec import SliceObjectSpec
from ...model.kubernetes.state import FORMED_ON_LISTED_NODES
from ...model.owners import Owner
from ...model.slices.events import SliceRequested
from ...model.slices.spec import RepairPolicy, SliceSpec
from ...model.transaction import Transaction
from ...scheduling.free_capacity import FreeCapacity, PlacementRequest
from ..slices import transitions

CREATION_FAILED = "SliceCreationFailed"


def reconcile_slice_objects(transaction: Transaction) -> None:
    for name, known in list(transaction.fleet.cluster.slice_objects.items()):
        spec = known.spec
        if not known.reason and name not in transaction.fleet.slices:
            transaction.emit(SliceObjectRemoved(name), cause=known.position)
        elif spec.partition_ids and (
            known.reason == "SliceNotCreated" or (known.reason == CREATION_FAILED and spec.retries)
        ):
            found = _check(transaction.fleet, spec)
            if isinstance(found, Placement):
                cause = transaction.emit(SliceObjectChecked(name, ""), cause=known.position)
                owner = Owner(name, name, (), kind="manifest")
                transaction.emit(
                    SliceRequested(name, SliceSpec(spec.shape, repair=RepairPolicy.NONE, owner=owner)), cause=cause
                )
                transitions.assign(transaction, name, found)
            elif found != (known.reason, known.message):
                transaction.emit(SliceObjectChecked(name, *found), cause=known.position)


def _check(fleet: Fleet, spec: SliceObjectSpec) -> Placement | tuple[str, str]:
    """Where it would be, or the reason and message of its Ready condition."""
    shape, nodes = spec.shape, fleet.cluster.listed_nodes
    topology = spelled(shape.box)
    label = labels.partition_id_label(topology)
    boxes = CUBE.boxes(shape.box)
    cubes = {cube for pod in fleet.hardware.pods.values() if pod.accelerator == shape.accelerator for cube in pod.units}
    pattern = r"(.+)()" if shape.is_super_slice else rf"(.+)-{topology}-(0|[1-9][0-9]?)"
    places = {
        each: (match[1], int(match[2] or 0))
        for each in spec.partition_ids
        if (match := re.fullmatch(pattern, each)) and match[1] in cubes and int(match[2] or 0) < len(boxes)
    }
    known = places.keys() if nodes is None else {node.labels.get(label) for node in nodes}
    if unknown := [quoted(each) for each in spec.partition_ids if each not in known]:
        return (
            CREATION_FAILED,
            (
                f"unknown partition id {listed(unknown)}: no node has it as its {label}. "
                "`slicewright nodes` shows the ids."
            ),
        )
    if nodes is not None:
        holders = {
            node.labels[labels.SLICE]
            for node in nodes
            if node.labels.get(label) in spec.partition_ids and labels.SLICE in node.labels
        }
        held = sorted(holders - {spec.name})
        return (CREATION_FAILED, f"its nodes are held by {listed(held)}.") if held else (FORMED_ON_LISTED_NODES, "")
    box = boxes[places[spec.partition_ids[0]][1]]
    placement = Placement(shape, tuple(cube for cube, _ in places.values()), box.origin)
    if spec.name in fleet.slices:
        return CREATION_FAILED, "another slice has that name."
    if holders := sorted(
        {name for cube in placement.units for name in fleet.hardware.ledger.holders_of(cube, box.mask)}
    ):
        return CREATION_FAILED, f"its nodes are held by {listed(holders)}."
    if len(set(map(pod_of, placement.units))) > 1:
        return "FAILED", "its partitions are in more than one block."
    capacity = FreeCapacity(fleet.hardware, PlacementRequest(shape))
    if unhealthy := [each for each, (cube, _) in places.items() if not capacity.is_open(cube, box.mask)]:
        return CREATION_FAILED, f"the partition {listed(unhealthy)} is UNHEALTHY or drained."
    return placement
