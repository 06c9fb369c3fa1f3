"""The world outside the rules: stores, the simulated fabric, files and settings."""
