"""The HTTP layer, built on the SDK: the console and the Compute Engine API."""
