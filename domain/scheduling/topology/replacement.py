"""Finding a new place for the pods of one failed node."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .placer import Assignment, Placer
from .request import Demand, NoFit
from .tree import Path


def replace_node(placer: Placer, demand: Demand, survivors: Sequence[str], lost_pods: int) -> Assignment | NoFit:
    """Place the pods that a failed node lost. `survivors` names the node of each pod that stays.

    The survivors must already be booked in the tree, and the failed node must be out of it.
    """
    tree, request = placer.tree, demand.topology
    paths = [tree.paths[node] for node in survivors if node in tree.paths]
    within: Path = ()
    broken_layers = [layer for layer in request.layers if lost_pods % layer.size]
    if paths and broken_layers:
        # A pod set slice is short of pods, so the new ones must go to the domain that has the rest of it.
        layer = broken_layers[-1]
        domains = Counter(path[: tree.levels.index(layer.level) + 1] for path in paths)
        within = min((path for path, pods in domains.items() if pods % layer.size), default=())
        request = replace(request, layers=tuple(each for each in request.layers if lost_pods % each.size == 0)[-1:])
    elif paths and request.mode == "required" and request.level:
        within = paths[0][: tree.levels.index(request.level) + 1]
    return placer.place(replace(demand, count=lost_pods, topology=request, leader=None), within=within)
