"""Results as files for people: CSV, and self-contained HTML."""
