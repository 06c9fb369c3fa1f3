"""Answers that need no running fleet: plans, simulations, estimates and the diagnosis of profiles."""
