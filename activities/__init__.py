"""Thin steps that join a decider to the log or to the fabric."""
