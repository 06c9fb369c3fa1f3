"""Traces of jobs and of faults, as people export them."""
