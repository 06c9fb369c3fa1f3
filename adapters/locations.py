"""Where a store is: a SQLite file, or a schema of a PostgreSQL database."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from ..domain.core.errors import InvalidRequest

# The parsers of the standard library and of SQLAlchemy both take only one host.
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^@/?#]*)@)?(?P<hosts>[^@/?#]*)(?P<path>/[^@?]*)?(?:\?(?P<query>[^@]*))?",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?:\[(?P<address>[\w:.%]+)\]|(?P<name>[^\[\]:]*))(?::(?P<port>[0-9]{0,5}))?")


class UrlParts(NamedTuple):
    """These are the parts of a URL as they were written. `user` includes the password."""

    user: str
    hosts: str
    path: str
    query: str

    def servers(self) -> list[tuple[str, str]]:
        """List each host with its port. Either may be empty, which leaves it to libpq."""
        found: list[tuple[str, str]] = []
        for host in self.hosts.split(","):
            if not (match := _HOST.fullmatch(host)) or int(match["port"] or 0) > 65_535:
                raise _malformed()
            found.append((unquote(match["address"] or match["name"]), match["port"] or ""))
        return found


@dataclass(frozen=True, slots=True)
class Schema:
    url: str = field(repr=False)
    name: str

    def __str__(self) -> str:
        """Show the location without its user or options, either of which may hold a password."""
        parts = split_url(self.url)
        return f"postgresql://{parts.hosts}{parts.path} ({self.name})"


Location = Path | Schema


def split_url(url: str) -> UrlParts:
    if not (match := _URL.fullmatch(url)):
        raise _malformed()
    return UrlParts(**match.groupdict(""))


def check_url(url: str) -> str:
    split_url(url.strip()).servers()
    return url.strip()


def passwords_in(url: str) -> list[str]:
    parts = split_url(url)
    options = [value for name, values in parse_qs(parts.query).items() if "password" in name for value in values]
    password = parts.user.partition(":")[2]
    return [*options, *([password, unquote(password)] if password else [])]


def _malformed() -> InvalidRequest:
    """The error never quotes the URL, since a malformed one may have its password anywhere."""
    return InvalidRequest(
        "The database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with commas between "
        "several HOST:PORT. In a password, write @ / ? and # as %40 %2F %3F and %23."
    )
