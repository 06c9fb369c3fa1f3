"""Cached pydantic adapters, which turn typed values into JSON and back."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter


@cache
def serializer(kind: Any) -> TypeAdapter[Any]:
    """Build a type's adapter on first use, so that a short command pays only for the types that it meets."""
    return TypeAdapter(kind)
