"""Workloads, Kueue's objects and GKE's Slice objects in the log."""
