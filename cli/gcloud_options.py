"""Values as gcloud spells them."""

from typing import Annotated, Any

import typer

from ..domain.core.errors import InvalidRequest
from ..domain.core.text import parse_duration, quoted
from .completion import Completer

Json = dict[str, Any]
"""The domain has the same alias, but importing it would slow help and completion."""
NewName = Annotated[str, typer.Argument(metavar="NAME")]


def option(metavar: str, help_text: str, *spellings: str, autocompletion: Completer | None = None) -> Any:
    return typer.Option(*spellings, metavar=metavar, help=help_text, autocompletion=autocompletion)


def word(text: str | None) -> str | None:
    from ..domain.controllers.compute.inputs import api_word

    return api_word(text)


def seconds(text: str | None) -> int | None:
    return None if text is None else round(parse_duration(text).total_seconds())


def items(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in (item for text in texts or () for item in items(text) or ()):
        key, equals, value = item.partition("=")
        if not key or not equals:
            raise InvalidRequest(f"{flag} takes KEY=VALUE pairs with commas between them, not {quoted(item)}.")
        found[key] = value
    return found


def given(**fields: Any) -> Json:
    """Drop the fields that were not given, so that Compute Engine's defaults apply."""
    return {key: value for key, value in fields.items() if value is not None and value != {}}
