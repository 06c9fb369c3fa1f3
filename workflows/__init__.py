"""Temporal workflows, one a file."""
