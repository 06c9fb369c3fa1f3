"""pytest's end of the process in `host.py`."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import pytest

STOP_SECONDS = 15


class _Running(NamedTuple):
    process: subprocess.Popen[bytes]
    folder: str
    log: IO[bytes]


class HostProcess:
    """One serves a whole session, so that only the first test pays for its imports."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._running: _Running | None = self._start()  # At once, to load while pytest's process loads the client.

    @contextmanager
    def stack(self, order: dict[str, Any]) -> Generator[dict[str, str]]:
        """Give the home and the addresses of a new stack."""
        self._running = self._running or self._start()
        self._running.log.truncate(0)
        started = self._ask(order)
        if "error" in started:
            pytest.fail(f"slicewright could not start a stack: {started['error']}", pytrace=False)
        try:
            yield started
        finally:
            self._ask(None)

    def log(self) -> str:
        """What the latest stack has logged."""
        assert self._running
        descriptor = self._running.log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def close(self) -> None:
        if self._running is None:
            return
        (process, folder, log), self._running = self._running, None
        try:
            process.terminate()  # Closing its input would not do, if a test has forked and left a copy open.
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=STOP_SECONDS)
        finally:
            process.kill()
            process.wait()
            log.close()
            shutil.rmtree(folder, ignore_errors=True)

    def _start(self) -> _Running:
        folder = tempfile.mkdtemp(prefix="slicewright-pytest-")
        log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        fcntl.fcntl(log, fcntl.F_SETFL, os.O_APPEND)  # So that writing starts over when it is emptied.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.host", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=self._env,
            process_group=0,  # Ctrl-C is for pytest, whose other fixtures may still need the stack.
        )
        return _Running(process, folder, log)

    def _ask(self, order: dict[str, Any] | None) -> dict[str, str]:
        assert self._running
        process = self._running.process
        assert process.stdin
        assert process.stdout
        try:
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(order).encode() + b"\n")
                process.stdin.flush()
            if answer := process.stdout.readline():
                return json.loads(answer)
            pytest.fail(f"The process of slicewright's stack ended. Its log:\n{self.log()}", pytrace=False)
        except BaseException:
            self.close()  # After an interrupt or a timeout, a late answer would be taken for the next test's.
            raise
