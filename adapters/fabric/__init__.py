"""The hardware, behind a protocol, and its simulation."""
