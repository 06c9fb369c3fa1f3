"""Version 1 of each store's tables, as release 0.1.0 made them. Never change these: add a migration.

An import rebuilds any later version from these, by the store's own migrations.
"""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

_events, _fabric, _profiles = MetaData(), MetaData(), MetaData()
FIRST_TABLES = {"events": _events, "fabric": _fabric, "profiles": _profiles}

Table(
    "events",
    _events,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("time_us", BigInteger, nullable=False, index=True),
    Column("type", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("subject", Text, nullable=False),
    Column("workflow_id", Text, nullable=False),
    Column("run_id", Text, nullable=False),
    Column("cause", BigInteger),
    Column("request_id", Text, unique=True),
    Column("data", Text, nullable=False),
    Index("events_by_subject", "subject", "position"),
)
Table("snapshots", _events, Column("position", BigInteger, nullable=False), Column("data", LargeBinary, nullable=False))

Table(
    "status",
    _fabric,
    Column("health_cursor", BigInteger, nullable=False),
    Column("highest_generation", BigInteger, nullable=False),
    Column("next_due_unix", Double),
    Column("delays", Text, nullable=False),
)
Table("sites", _fabric, Column("number", Integer, primary_key=True), Column("data", Text, nullable=False))
Table("units", _fabric, Column("id", Text, primary_key=True), Column("data", Text, nullable=False))
Table("broken_parts", _fabric, Column("id", Text, primary_key=True), Column("data", Text, nullable=False))
Table("planned_faults", _fabric, Column("number", Integer, primary_key=True), Column("data", Text, nullable=False))
Table(
    "health_reports",
    _fabric,
    Column("cursor", BigInteger, primary_key=True, autoincrement=False),
    Column("subject", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("value", BigInteger, nullable=False),
)

Table(
    "profile_summaries", _profiles, Column("key", Text, primary_key=True), Column("data", LargeBinary, nullable=False)
)
Table(
    "profile_files",
    _profiles,
    Column("batch", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("path", LargeBinary, nullable=False),
    Column("is_named", Boolean, nullable=False),
    Column("key", Text),
    Column("error", Text),
    Column("reused", Boolean, nullable=False),
)
