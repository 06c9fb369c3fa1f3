"""Pages and filters of a list."""

import base64
import re
from collections.abc import Callable, Mapping

from ..domain.core.text import quoted
from ..domain.model.compute.bodies import Json
from ..domain.model.compute.refs import not_emulated, refusal

MAX_RESULTS = 500
_FILTER = re.compile(r"""\(?\s*(\w+)\s*(=|!=)\s*(?:"([^"*]*)"|'([^'*]*)'|([-\w.]+))\s*\)?""")


def page(items: list[Json], field: str, parameters: Mapping[str, str], key: Callable[[Json], str]) -> Json:
    """Return one page of `items`. A page token is the last item's key, so it stays right as items come and go."""
    if parameters.get("orderBy", "name") not in ("", "name"):
        raise not_emulated("orderBy, other than by name")
    limit = parameters.get("maxResults", "0")
    if not re.fullmatch(r"[0-9]{1,3}", limit) or int(limit) > MAX_RESULTS:
        raise refusal("maxResults", f"It cannot be {quoted(limit)}.", f"Use 0 to {MAX_RESULTS}.")
    after = _read_token(parameters.get("pageToken", ""))
    matches = _read_filter(parameters.get("filter", "").strip())
    rest = sorted((item for item in items if key(item) > after and matches(item)), key=key)
    shown = rest[: int(limit) or MAX_RESULTS]
    reply: Json = {field: shown} if shown else {}
    if len(rest) > len(shown):
        reply["nextPageToken"] = base64.urlsafe_b64encode(f"after:{key(shown[-1])}".encode()).decode()
    return reply


def _read_token(token: str) -> str:
    try:
        text = base64.urlsafe_b64decode(token).decode() if token else "after:"
    except ValueError:
        text = ""
    if not text.startswith("after:"):
        raise refusal("pageToken", "It is not a token of this server.", "Pass nextPageToken unchanged.")
    return text.removeprefix("after:")


def _read_filter(text: str) -> Callable[[Json], bool]:
    if not text:
        return lambda _: True
    comparison = _FILTER.fullmatch(text)
    if comparison is None:
        raise not_emulated("filters other than one `field = value` or `field != value`")
    field, operator, *values = comparison.groups()
    wanted = next(value for value in values if value is not None)
    return lambda item: (str(item.get(field, "")) == wanted) == (operator == "=")
