"""Homes with no stack running."""

import sqlite3
from contextlib import closing
from pathlib import Path

STORED_HOMES = sorted((Path(__file__).parent.parent / "fixtures" / "homes").iterdir())


def restore(stored, home):
    home.mkdir(exist_ok=True)
    for dump in stored.glob("*.sql"):
        with closing(sqlite3.connect(home / f"{dump.stem}.db")) as connection:
            connection.executescript(dump.read_text())
    return home
