"""The ordered log of a fleet."""
