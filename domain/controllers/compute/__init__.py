"""Deciders that size, roll and heal managed instance groups."""
