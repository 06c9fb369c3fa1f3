"""Ports on the loopback address."""

import socket
from contextlib import suppress

from ..domain.errors import Conflict

LOOPBACK = "127.0.0.1"


def listen(port: int, option: str, last_time: str | None = None) -> socket.socket:
    """Listen on `port`. For 0, take the port of the address `last_time` if it is free, or else any."""
    if port == 0 and last_time:
        with suppress(OSError, ValueError):
            return socket.create_server((LOOPBACK, int(last_time.rpartition(":")[2])))
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise Conflict(f"Port {port} cannot be used: {reason}. Choose another with {option}, or 0 for any.") from None


def port_of(listener: socket.socket) -> int:
    return listener.getsockname()[1]
