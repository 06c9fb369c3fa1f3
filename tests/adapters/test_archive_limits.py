"""Exports that are too large or of the wrong shape, most of them under a checksum that holds."""

import gzip
import hashlib
import json
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from slicewright.adapters import archive_file
from slicewright.adapters.archive import export_fleet, import_fleet
from slicewright.adapters.home import Home
from slicewright.client import InvalidRequest, StorageError
from tests.support.homes import STORED_HOMES, restore

HEADER, *ROWS, _ = gzip.decompress((STORED_HOMES[0] / "export.jsonl.gz").read_bytes()).splitlines()
MIB = 2**20
DEEP = b"[" * 200_000 + b"]" * 200_000


def sealed(*lines):
    body = b"".join(line + b"\n" for line in lines)
    return body + json.dumps({"sha256": hashlib.sha256(body).hexdigest()}).encode() + b"\n"


def changed(table, /, without=None, **values):
    """Return the export with other values in the table's first row."""
    at, (store, _, row) = next((at, each) for at, each in enumerate(map(json.loads, ROWS)) if each[1] == table)
    row.pop(without, None)
    return sealed(HEADER, *ROWS[:at], json.dumps([store, table, row | values]).encode(), *ROWS[at + 1 :])


def without(table):
    return sealed(HEADER, *(row for row in ROWS if json.loads(row)[1] != table))


def header(**fields):
    return sealed(json.dumps(json.loads(HEADER) | fields).encode(), *ROWS)


def refusal(tmp_path, content):
    (tmp_path / "export").write_bytes(content)
    with pytest.raises((InvalidRequest, StorageError)) as raised:
        import_fleet(Home(tmp_path / "new"), tmp_path / "export", log_only=False)
    assert not (tmp_path / "new").exists()
    assert len(str(raised.value)) < 500
    return str(raised.value)


WRONG = {
    "no schemas": (lambda: header(schemas={}), "lacks the version of the events store"),
    "schemas of the wrong type": (lambda: header(schemas=[1]), "line 1 is damaged"),
    "version 0": (lambda: header(schemas={"events": 0, "fabric": 1, "profiles": 1}), "line 1 is damaged"),
    "a long header": (lambda: header(note="x" * 5_000), "header is longer than the limit of 4,096"),
    "a blank line": (lambda: sealed(HEADER, b"", *ROWS), "line 2 is damaged"),
    "a short row": (lambda: sealed(HEADER, b'["events"]'), "line 2 is damaged"),
    "not UTF-8": (lambda: sealed(HEADER, b'["\xff", "events", {}]'), "line 2 is damaged"),
    "a deep row": (lambda: sealed(HEADER, b'["events", "events", %s]' % DEEP), "line 2 is nested too deeply"),
    "a deep event": (lambda: changed("events", data=f'{{"x": {DEEP.decode()}}}'), "event 1 is nested too deeply"),
    "a deep unit": (lambda: changed("units", data=f'{{"x": {DEEP.decode()}}}'), "fabric cannot be read"),
    "an unknown store": (lambda: sealed(HEADER, b'["%s", "events", {}]' % (b"x" * 9_999)), "not a table"),
    "our own table": (lambda: sealed(HEADER, b'["events", "schema_version", {"version": 9}]'), "not a table"),
    "a missing column": (lambda: changed("events", without="subject"), "missing required field `subject`"),
    "an unknown column": (lambda: changed("units", colour=1), "unknown field `colour`"),
    "text for a number": (lambda: changed("events", time_us="noon"), "Expected `int`, got `str` - at `$.time_us`"),
    "a null key": (lambda: changed("events", position=None), "$.position"),
    "a huge number": (lambda: changed("status", health_cursor=2**63), "$.health_cursor"),
    "bad base64": (lambda: changed("profile_files", path="?"), "base64"),
    "a lone surrogate": (lambda: changed("events", subject="\ud800"), "line 2 is damaged"),
    "a time past the calendar": (lambda: changed("events", time_us=2**62), "event 1 has a time outside the calendar"),
    "a repeated row": (lambda: sealed(HEADER, ROWS[0], *ROWS), "two rows of events have the same key"),
    "scattered rows": (lambda: sealed(HEADER, *ROWS[1:], ROWS[0]), "rows of events are not all together"),
    "a gap": (lambda: sealed(HEADER, ROWS[0], *ROWS[2:]), "event 2 is missing"),
    "a bad event": (lambda: changed("events", data="[]"), "Event 1 is not a readable PodAdded"),
    "a bad site": (lambda: changed("sites", data="{}"), "fabric cannot be read"),
    "a bad report": (lambda: changed("health_reports", kind="weather"), "fabric cannot be read"),
    "an unknown broken part": (lambda: changed("broken_parts", id="nowhere"), "fabric cannot be read"),
    "no status": (lambda: without("status"), "fabric cannot be read"),
    "no sites": (lambda: without("sites"), "has no fabric"),
    "more after the end": (lambda: sealed(HEADER, *ROWS) + ROWS[0], "goes on after its checksum"),
}


@pytest.mark.parametrize("case", WRONG)
def test_an_export_of_the_wrong_shape_is_refused_with_the_cause(tmp_path, case):
    make, said = WRONG[case]
    assert said in refusal(tmp_path, make())


@pytest.mark.parametrize(
    ("start", "repeated", "said"),
    [
        (b"", b"x", "is not from"),
        (HEADER[:-1], b" ", "header is longer than the limit"),
        (HEADER + b"\n", b"x", "line 2 is longer than the limit of 32 MiB"),
        (HEADER + b"\n", b"\n", "line 2 is damaged"),
        (HEADER + b"\n", b"[]\n", "line 2 is damaged"),
        (HEADER + b"\n", ROWS[0] + b"\n", "the same key"),
    ],
    ids=["no header", "header", "one line", "blank lines", "small lines", "one row"],
)
def test_three_gigabytes_are_refused_in_little_memory(tmp_path, start, repeated, said):
    bomb = gzip.compress(start) + gzip.compress(repeated * (MIB // len(repeated))) * 3_000
    tracemalloc.start()
    try:
        assert said in refusal(tmp_path, bomb)
        assert tracemalloc.get_traced_memory()[1] < 200 * MIB
    finally:
        tracemalloc.stop()


def test_valid_rows_cannot_unpack_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(archive_file, "FREE_BYTES", MIB)
    rows = (json.dumps(["fabric", "units", {"id": str(n), "data": " " * 100_000}]).encode() for n in range(30))
    assert "limit of 1 MiB plus 100 times its size" in refusal(tmp_path, gzip.compress(sealed(HEADER, *rows)))


def test_small_rows_of_a_table_with_no_key_cannot_repeat_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(archive_file, "FREE_BYTES", MIB)
    rows = [b'["events", "snapshots", {"position": 0, "data": ""}]'] * 5_000
    assert "each line counted as at least 1,024 bytes" in refusal(tmp_path, gzip.compress(sealed(HEADER, *rows)))


def home_after(tmp_path, store, statement):
    home = restore(STORED_HOMES[0], tmp_path / "old")
    with closing(sqlite3.connect(home / f"{store}.db")) as connection, connection:
        connection.execute(statement)
    return Home(home)


def test_a_fleet_that_compresses_too_well_is_exported_so_that_it_imports(tmp_path, monkeypatch):
    monkeypatch.setattr(archive_file, "FREE_BYTES", 0)
    monkeypatch.setattr(archive_file, "MAX_EXPANSION", 5)
    written = export_fleet(Home(restore(STORED_HOMES[0], tmp_path / "old")), tmp_path / "fleet.gz")
    assert import_fleet(Home(tmp_path / "new"), tmp_path / "fleet.gz", log_only=False) == written


@pytest.mark.parametrize(
    ("store", "statement", "said"),
    [
        ("profiles", "UPDATE profile_summaries SET data = zeroblob(1000000)", "longer than the limit of 1 MiB"),
        ("events", "DELETE FROM events WHERE position = 5", "event 5 is missing"),
        ("events", "UPDATE events SET data = '{' WHERE position = 5", "Event 5 is not a readable"),
        ("fabric", "UPDATE units SET data = ''", "fabric cannot be read"),
    ],
)
def test_an_export_that_would_not_import_is_never_left(tmp_path, monkeypatch, store, statement, said):
    monkeypatch.setattr(archive_file, "MAX_LINE_BYTES", MIB)
    with pytest.raises(StorageError, match=said):
        export_fleet(home_after(tmp_path, store, statement), tmp_path / "fleet.gz")
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
