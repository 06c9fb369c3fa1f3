"""The nodes that pods are placed on: those of the simulated fleet, or those that a user's files list."""

from ...model.fleet import Fleet
from .fleet_source import FleetNodes
from .listed_source import ListedNodes
from .source import NodeSource


def node_source(fleet: Fleet) -> NodeSource:
    listed = fleet.cluster.listed_nodes
    return FleetNodes(fleet) if listed is None else ListedNodes(listed)
