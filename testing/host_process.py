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
    """The child process that runs the stacks. One serves a whole session, so only the first test pays for imports."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        # Start now, so that the child loads while pytest's process loads the client.
        self._running: _Running | None = self._start()

    @contextmanager
    def stack(self, request: dict[str, Any]) -> Generator[dict[str, str]]:
        """Start a stack, and yield its home and addresses. The stack ends with the block."""
        self._running = self._running or self._start()
        self._running.log.truncate(0)
        started = self._ask(request)
        if "error" in started:
            pytest.fail(f"slicewright could not start a stack: {started['error']}", pytrace=False)
        try:
            yield started
        finally:
            self._ask(None)

    def log(self) -> str:
        """Return what the latest stack has logged."""
        assert self._running
        descriptor = self._running.log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def close(self) -> None:
        if self._running is None:
            return
        (process, folder, log), self._running = self._running, None
        try:
            process.terminate()  # Closing its input would not be enough if a test has forked and left a copy open.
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
        # In append mode, the child writes from the start again once the log is truncated.
        fcntl.fcntl(log, fcntl.F_SETFL, os.O_APPEND)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.host", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=self._env,
            process_group=0,  # Ctrl-C is for pytest, whose other fixtures may still need the stack.
        )
        return _Running(process, folder, log)

    def _ask(self, request: dict[str, Any] | None) -> dict[str, str]:
        assert self._running
        process = self._running.process
        assert process.stdin
        assert process.stdout
        try:
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
            if answer := process.stdout.readline():
                return json.loads(answer)
            pytest.fail(f"The process of slicewright's stack ended. Its log:\n{self.log()}", pytrace=False)
        except BaseException:
            self.close()  # After an interrupt or a timeout, a late answer would be taken for the next test's.
            raise
