"""Managed instance groups in the log, with the Compute Engine resources around them."""
