"""Topology-aware placement of pods on nodes, as Kueue does it."""
