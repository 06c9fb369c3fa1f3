"""Finding, reading and remembering XProf profiles."""
