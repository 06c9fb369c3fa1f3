"""Results as files for people: CSV, and HTML that needs nothing else."""
