"""TPU hardware: the catalog, shapes, wiring, health and who holds which chips."""
