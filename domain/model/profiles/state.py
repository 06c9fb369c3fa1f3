"""All that the fleet keeps of a batch of profiles."""

from msgspec import Struct

from ...core.events import Driver


class OpenBatch(Struct, frozen=True):
    driver: Driver
    position: int
