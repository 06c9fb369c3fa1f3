"""A semaphore that serves threads in the order in which they came.

With the standard one, and with SQLAlchemy's pool, a thread that releases and asks again gets in ahead of those that
sleep, so a few busy threads can keep another out until it times out.
"""

import threading
from collections import deque
from collections.abc import Generator
from contextlib import contextmanager


class FairSemaphore:
    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._queue: deque[threading.Event] = deque()
        """The first `size` of these hold the semaphore, and the rest wait."""

    @contextmanager
    def held(self, timeout: float | None = None) -> Generator[None]:
        """Raise `TimeoutError` if the thread's turn does not come in time."""
        turn = threading.Event()
        try:
            with self._lock:
                self._queue.append(turn)
                must_wait = len(self._queue) > self._size
            if must_wait and not turn.wait(timeout):
                raise TimeoutError
            yield
        finally:
            with self._lock:
                self._queue.remove(turn)
                if len(self._queue) >= self._size:
                    self._queue[self._size - 1].set()
