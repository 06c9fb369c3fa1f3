"""Deciders that create, place, repair, reconfigure and delete slices."""
