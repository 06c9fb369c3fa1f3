"""Snapshots are a cache. One that is damaged, or was made by other rules, is simply not used."""

import hashlib
import zlib
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from ...domain.model import fleet as fleet_module
from ...domain.model.fleet import Fleet
from ..serializers import serializer
from .protocol import Snapshot

_FIELD_TYPES: dict[str, Any] = {field.name: field.type for field in fields(Fleet)}


def take_snapshot(fleet: Fleet) -> Snapshot:
    """A line for each field that is in use: to build the readers of the others would slow every short command."""
    empty = Fleet()
    lines = [
        name.encode() + b" " + serializer(kind).dump_json(value)
        for name, kind in _FIELD_TYPES.items()
        if (value := getattr(fleet, name)) != getattr(empty, name)
    ]
    return Snapshot(fleet.position, _rules_digest() + zlib.compress(b"\n".join(lines), level=1))


def restore_snapshot(snapshot: Snapshot) -> Fleet | None:
    digest, fleet = _rules_digest(), Fleet()
    try:
        if not snapshot.data.startswith(digest):
            return None
        for line in zlib.decompress(snapshot.data[len(digest) :]).splitlines():  # zlib has a checksum
            name, _, value = line.decode().partition(" ")
            setattr(fleet, name, serializer(_FIELD_TYPES[name]).validate_json(value))
    except (zlib.error, ValueError, TypeError, KeyError):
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
