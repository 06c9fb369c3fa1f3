"""Slices in the log."""
