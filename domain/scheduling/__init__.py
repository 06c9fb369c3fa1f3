"""Who gets hardware and quota, and why the others wait. It reads the fleet, and emits no events."""
