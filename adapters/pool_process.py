"""A process of the pool. It answers pickled calls on its standard streams, and ends when its input does."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any

NICENESS = 10
"""The process runs at a low priority, so that a batch takes only the processor time that repairs leave."""


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    os.nice(NICENESS)
    gc.set_threshold(100_000)  # The work makes many tuples, and few cycles.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A stray print must not land among the answers.
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # The input closes however the parent ends, and this exits even in the middle of a call.

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = calls.get()
        try:
            answer = (function(*arguments), None)
        except Exception as error:
            answer = (None, error)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
