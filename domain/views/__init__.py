"""What users read. Each view is computed from the fold or from events."""
