"""Snapshots are a cache. One that is damaged, or was made by other rules, is simply not used."""

import hashlib
import zlib
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from ...domain import fleet as fleet_module
from ...domain.fleet import Fleet
from .protocol import Snapshot


def take_snapshot(fleet: Fleet) -> Snapshot:
    return Snapshot(fleet.position, _rules_digest() + zlib.compress(_adapter().dump_json(fleet), level=1))


def restore_snapshot(snapshot: Snapshot) -> Fleet | None:
    digest = _rules_digest()
    try:
        if not snapshot.data.startswith(digest):
            return None
        fleet = _adapter().validate_json(zlib.decompress(snapshot.data[len(digest) :]))  # zlib has a checksum
    except (zlib.error, ValueError, TypeError):
        return None
    return fleet if fleet.position == snapshot.position else None


@cache
def _adapter() -> TypeAdapter[Fleet]:
    return TypeAdapter(Fleet)


@cache
def _rules_digest() -> bytes:
    """Of the domain's source, so that nobody has to remember to raise a version when a fold changes."""
    digest = hashlib.sha256()
    for path in sorted(Path(fleet_module.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()
