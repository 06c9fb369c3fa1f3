"""Snapshots are a cache. One that is damaged, or was made by other rules, is simply not used."""

import hashlib
import zlib
from functools import cache
from pathlib import Path

import msgspec

from ...domain.model import fleet as fleet_module
from ...domain.model.fleet import Fleet
from .protocol import Snapshot


def take_snapshot(fleet: Fleet) -> Snapshot:
    return Snapshot(fleet.position, _rules_digest() + zlib.compress(msgspec.json.encode(fleet), level=1))


def restore_snapshot(snapshot: Snapshot) -> Fleet | None:
    digest = _rules_digest()
    if not snapshot.data.startswith(digest):
        return None
    try:
        fleet = msgspec.json.decode(zlib.decompress(snapshot.data[len(digest) :]), type=Fleet)
    except (zlib.error, ValueError):  # zlib has a checksum, so it notices any damage.
        return None
    return fleet if fleet.position == snapshot.position else None


@cache
def _rules_digest() -> bytes:
    """Hash the source that a fold depends on, so that nobody has to remember to raise a version when it changes."""
    domain, digest = Path(fleet_module.__file__).parents[1], hashlib.sha256()
    for package in ("core", "hardware", "model"):
        for path in sorted((domain / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()
