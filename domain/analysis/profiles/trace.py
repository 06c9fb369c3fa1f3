"""What a core's timeline holds that bears on traffic between slices."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

SEND, SEND_DONE, RECV, RECV_DONE = KINDS = ("send", "send-done", "recv", "recv-done")


class Instruction(NamedTuple):
    """One of the four HLO instructions of a transfer."""

    name: str
    kind: str
    channel: int
    rendezvous: str | None
    """Normally only `send` and `recv` name it."""
    transfer_type: str
    size_bytes: int
    is_megascale: bool
    """Otherwise it is a callback to the host's own program."""


class Op(NamedTuple):
    """One run of an instruction."""

    instruction: Instruction
    program: str
    group_size: int
    origin_ns: int
    offset_ps: int
    duration_ps: int


class Span(NamedTuple):
    start_ps: int
    end_ps: int


class CoreTrace(NamedTuple):
    core: int
    ops: Sequence[Op]
    """In the file's order."""
    host_spans: Mapping[str, Sequence[Span]]
    """The host's side of this core's transfers, by rendezvous."""
    program_runs: Mapping[str, Sequence[Span]]
    steps: Sequence[Span]
    """Those that the profile itself marks, if it does."""
