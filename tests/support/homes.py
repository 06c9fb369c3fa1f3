"""Homes with no stack running."""

import sqlite3
from contextlib import closing
from pathlib import Path

STORED_HOMES = sorted((Path(__file__).parent.parent / "fixtures" / "homes").iterdir())


def restore(stored, home):
    home.mkdir(exist_ok=True)
    for store in ("events", "fabric", "profiles"):
        with closing(sqlite3.connect(home / f"{store}.db")) as connection:
            connection.executescript((stored / f"{store}.sql").read_text())
    return home
