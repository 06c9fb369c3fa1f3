"""Megascale profiles: the arithmetic of their table, and what it says about a job."""
