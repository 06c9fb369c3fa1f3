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
_OBJECT_IDS = text(
    "SELECT d.oid, n.oid, has_function_privilege('pg_control_system()', 'execute')"
    " FROM pg_database d, pg_namespace n WHERE d.datname = current_database() AND n.nspname = :schema"
)
_CLUSTER_ID = text("SELECT system_identifier FROM pg_control_system()")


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
        database, schema, may_read_cluster = connection.execute(_OBJECT_IDS, {"schema": location.name}).one()
        # Object ids alone are not enough, since two new servers hand out the same ones.
        return [database, schema, connection.execute(_CLUSTER_ID).scalar_one() if may_read_cluster else 0]


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).digest()
