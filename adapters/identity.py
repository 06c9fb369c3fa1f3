"""A fleet's identity. It is derived and never stored, so old logs have one, and no backup can carry it to a copy."""

import hashlib
from pathlib import Path

from sqlalchemy import text

from ..domain.core.errors import StorageError
from ..domain.core.identity import FleetIdentity
from ..domain.model.fleet import EPOCH
from .event_store.sql import SqlEventStore
from .locations import Location

# A change to these words, or to what is hashed, would rename every fleet.
_ADJECTIVES = (
    *("amber", "bold", "brisk", "calm", "clear", "coral", "crisp", "deft", "eager", "fair", "fond", "gentle"),
    *("glad", "golden", "hardy", "jolly", "keen", "lively", "lucid", "merry", "mild", "nimble", "noble", "proud"),
    *("quiet", "rapid", "silver", "steady", "sunny", "swift", "tidy", "witty"),
)
_ANIMALS = (
    *("badger", "bison", "crane", "dolphin", "eagle", "falcon", "ferret", "finch", "gecko", "heron", "ibis", "jaguar"),
    *("koala", "lemur", "lynx", "marten", "moose", "newt", "orca", "otter", "owl", "panda", "puffin", "quail"),
    *("raven", "robin", "seal", "tapir", "tiger", "walrus", "wren", "zebra"),
)
# Any role that can read the log can read these. Two new servers hand out the same object ids, so the id of the
# transaction that wrote the first event is taken too. A vacuum keeps that id, even when it freezes the row.
_POSTGRES_IDS = text(
    "SELECT d.oid, n.oid, (SELECT xmin::text::bigint FROM events WHERE position = 1)"
    " FROM pg_database d, pg_namespace n WHERE d.datname = current_database() AND n.nspname = :schema"
)


def identify(store: SqlEventStore, location: Location) -> FleetIdentity:
    founded = next((record.time for record in store.read(limit=1)), EPOCH)
    digest = _digest(founded.isoformat())
    name = f"{_ADJECTIVES[digest[0] % len(_ADJECTIVES)]}-{_ANIMALS[digest[1] % len(_ANIMALS)]}-{digest[2:4].hex()}"
    return FleetIdentity(name, _digest(*_storage_ids(store, location))[:4].hex(), str(location))


def _storage_ids(store: SqlEventStore, location: Location) -> list[int]:
    """Return numbers that survive a restart, a rename and a failover to a replica, but not a copy or an import."""
    if isinstance(location, Path):
        try:
            return [location.stat().st_ino]
        except OSError as error:
            raise StorageError(f"{location} cannot be used: {error.strerror}.") from None
    with store.database.reading() as connection:
        return list(connection.execute(_POSTGRES_IDS, {"schema": location.name}).one())


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).digest()
