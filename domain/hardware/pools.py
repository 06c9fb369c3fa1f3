"""Pools of plain nodes, which have no torus and are booked directly."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from ..core.errors import InvalidRequest
from ..core.inputs import Input, InvalidField, WholeNumber
from ..core.text import quoted
from .grid import points

MAX_POOLS = 1_000
MAX_POOL_NODES = 100_000
MAX_FLEET_NODES = 200_000


@dataclass(frozen=True, slots=True)
class Pool:
    id: str
    machine_type: str
    blocks: int
    subblocks: int
    """Each block has this many subblocks."""
    hosts: int
    """Each subblock has this many hosts, and each host has one node."""

    @property
    def gpus_per_node(self) -> int:
        gpus = re.search(r"-([0-9]{1,2})g$", self.machine_type)
        return int(gpus[1]) if gpus else 0

    def node_id(self, block: int, subblock: int, host: int) -> str | None:
        exists = block < self.blocks and subblock < self.subblocks and host < self.hosts
        return f"{self.id}-b{block:02}-s{subblock:03}-h{host:02}" if exists else None

    def node_ids(self) -> list[str]:
        return [self.node_id(*at) or "" for at in points((self.blocks, self.subblocks, self.hosts))]


def check_pools(pools: Sequence[Pool]) -> tuple[Pool, ...]:
    """Check the totals of a new fleet. A stored fleet is never checked, since its release may have allowed more."""
    nodes = sum(pool.blocks * pool.subblocks * pool.hosts for pool in pools)
    if len(pools) > MAX_POOLS or nodes > MAX_FLEET_NODES:
        raise InvalidRequest(
            f"One fleet has at most {MAX_POOLS:,} pools, with {MAX_FLEET_NODES:,} nodes in all. "
            f"These are {len(pools):,} pools with {nodes:,}."
        )
    return tuple(pools)


class PoolEntry(Input):
    """A pool, as `--pool` or a fleet file describes it."""

    machine_type: str
    name: str | None = None
    blocks: WholeNumber = Field(default=1, ge=1)
    subblocks: WholeNumber = Field(default=1, ge=1)
    hosts: WholeNumber = Field(default=16, ge=1)

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        pool = self.pool()
        if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)+", pool.machine_type) or re.match(
            r"ct[0-9]|tpu", pool.machine_type
        ):
            message = (
                f"{quoted(self.machine_type)} is not a plain machine type, such as a3-ultragpu-8g. TPUs come in pods."
            )
            raise InvalidField(message, "machine_type")
        if not re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", pool.id) or re.match(r"\w+-p[0-9]", pool.id):
            message = (
                f"{quoted(pool.id)} cannot name a pool: use up to 40 lower-case letters, "
                "digits and hyphens, unlike a pod's id."
            )
            raise InvalidField(message, "name")
        if self.blocks * self.subblocks * self.hosts > MAX_POOL_NODES:
            raise InvalidField(f"A pool has at most {MAX_POOL_NODES:,} nodes.", "blocks")
        return self

    def pool(self) -> Pool:
        machine_type = self.machine_type.strip().lower()
        return Pool(self.name or machine_type, machine_type, self.blocks, self.subblocks, self.hosts)
