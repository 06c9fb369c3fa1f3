"""Batches of profiles in the log. The fleet's state keeps nothing of them."""
