"""Deciders that admit, preempt and restart workloads, and form Slice objects."""
