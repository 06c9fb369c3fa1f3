"""The SDK. What this module exports is slicewright's whole public Python surface.

The names are listed in `surface.py`, which loads on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .surface import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        surface = import_module(".surface", __name__)
        if name == "__all__" or name in surface.__all__:
            return getattr(surface, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
