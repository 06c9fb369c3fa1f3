"""HTTP over the SDK."""
