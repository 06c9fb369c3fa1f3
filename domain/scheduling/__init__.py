"""Who gets hardware next, and why the others wait."""
