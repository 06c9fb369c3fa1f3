"""Managed instance groups and the Compute Engine resources around them."""
