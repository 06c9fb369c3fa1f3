"""Remembering the last answer of a slow function whose arguments cannot be hashed."""

from collections.abc import Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class LastAnswer(Generic[_T]):
    """Threads may share one, since the key and its answer are read and replaced together."""

    def __init__(self) -> None:
        self._last: tuple[object, _T] | None = None

    def get(self, key: object, compute: Callable[[], _T]) -> _T:
        """Nothing in `key` may change afterwards."""
        last = self._last
        if last is None or (last[0] is not key and last[0] != key):
            last = self._last = key, compute()
        return last[1]
