"""Wiring and processes: the worker, telemetry and the embedded stack."""
