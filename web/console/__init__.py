"""The fleet console: pages that are rendered from the log, and the forms that change the fleet."""
