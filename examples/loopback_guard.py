"""Keep a process on loopback. Call `install()` before making any of Google's clients.

`google-cloud-compute` polls compute.googleapis.com for an operation that is not DONE, whatever endpoint it was
given. slicewright answers every write as DONE, and this guard is the second line of defence.
"""

import os
import socket
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any


class LeftLoopback(RuntimeError):
    """A connection was to leave loopback. This is not an OSError, so that no HTTP library retries it."""


def check(host: str | bytes | None) -> None:
    name = host.decode() if isinstance(host, bytes) else host
    try:
        allowed = name in (None, "localhost") or ip_address(name or "").is_loopback
    except ValueError:
        allowed = False
    if not allowed:
        raise LeftLoopback(f"Refused to reach {name}: only loopback is allowed.")


def install(replace: Callable[[Any, str, Any], None] = setattr) -> None:
    """Install the guard. In pytest, pass `monkeypatch.setattr`, so that the guard is removed after the test."""
    os.environ["no_proxy"] = "*"  # A proxy on loopback could carry a request past the guard.
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        replace(socket, name, _lookup(getattr(socket, name)))
    for name in ("connect", "connect_ex", "sendto"):
        replace(socket.socket, name, _connection(getattr(socket.socket, name)))


def _lookup(original: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(host: str | bytes | None, *arguments: Any, **options: Any) -> Any:
        check(host)
        return original(host, *arguments, **options)

    return guarded


def _connection(original: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(self: socket.socket, *arguments: Any) -> Any:
        if self.family in (socket.AF_INET, socket.AF_INET6):
            check(arguments[-1][0])
        return original(self, *arguments)

    return guarded
