"""Where a store is: a SQLite file, or a schema of a PostgreSQL database."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from ..domain.core.errors import InvalidRequest


@dataclass(frozen=True, slots=True)
class Schema:
    url: str = field(repr=False)
    name: str

    def __str__(self) -> str:
        """Show the location without its user or options, either of which may hold a password."""
        parts = urlsplit(self.url)
        return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path} ({self.name})"


Location = Path | Schema


def check_url(url: str) -> str:
    """Check a PostgreSQL URL. The error never quotes it, since a malformed URL may have its password anywhere."""
    try:
        parts = urlsplit(url.strip())
        _ = parts.port
    except ValueError:
        parts = None
    is_postgres = parts is not None and parts.scheme.partition("+")[0] in ("postgresql", "postgres")
    if not (parts and is_postgres) or url.count("@") != parts.netloc.count("@") or url.count("@") > 1:
        raise InvalidRequest(
            "The database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "In a password, write @ / ? and # as %40 %2F %3F and %23."
        )
    return url.strip()


def passwords_in(url: str) -> list[str]:
    parts = urlsplit(url)
    options = [value for name, values in parse_qs(parts.query).items() if "password" in name for value in values]
    return [*options, *([parts.password, unquote(parts.password)] if parts.password else [])]
