"""What TPUs are: the catalog, shapes, parts, pods, wiring, labels and costs. Nothing here has state."""
