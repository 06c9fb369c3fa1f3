"""Events to and from JSON, at any version that was ever written."""

import json
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import msgspec

from ...domain.core.errors import StorageError
from ...domain.core.events import Event
from ...domain.model.fleet import EVENT_TYPES

Upcaster = Callable[[dict[str, Any]], dict[str, Any]]

UPCASTERS: dict[tuple[str, int], Upcaster] = {}
"""This maps an event type's name and an old version to the function that gives the next version's fields."""


class Codec:
    def __init__(
        self,
        types: Mapping[str, type[Event]] = EVENT_TYPES,
        upcasters: Mapping[tuple[str, int], Upcaster] = UPCASTERS,
    ) -> None:
        self._types = types
        self._upcasters = upcasters
        self._readers: dict[tuple[str, int], Callable[[str], Event]] = {}

    def encode(self, event: Event) -> str:
        if self._types.get(name := type(event).__name__) is not type(event):
            raise TypeError(f"{name} lacks @event, so a log that had it could not be read again")
        return msgspec.json.encode(event).decode()

    def decode(self, position: int, type_name: str, version: int, data: str) -> Event:
        try:
            read = self._readers.get((type_name, version)) or self._new_reader(position, type_name, version)
            return read(data)
        except (ValueError, KeyError) as error:
            raise StorageError(
                f"Event {position} is not a readable {type_name} of version {version}: the log is damaged."
            ) from error

    def _new_reader(self, position: int, type_name: str, version: int) -> Callable[[str], Event]:
        kind = self._types.get(type_name)
        if kind is None or version > kind.schema_version:
            raise StorageError(
                f"Event {position} is a {type_name} of version {version}, which this release does not know. "
                "Upgrade slicewright."
            )
        validate = msgspec.json.Decoder(kind, strict=False).decode
        upcasters = [self._upcasters[type_name, old] for old in range(version, kind.schema_version)]

        def upcast(data: str) -> Event:
            return validate(json.dumps(reduce(lambda fields, step: step(fields), upcasters, json.loads(data))))

        return self._readers.setdefault((type_name, version), upcast if upcasters else validate)
