"""Kubernetes workloads: their admission by quota and topology, and their life on the fleet."""
