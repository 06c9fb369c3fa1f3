"""The installed command, run as a user runs it."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
from temporalio.client import Client as TemporalClient

from slicewright.client import Client
from tests.support.live import PATIENCE_SECONDS, Live

COMMAND = str(Path(sys.executable).with_name("slicewright"))
ANY_PORTS = ("--port", "0", "--ui-port", "0", "--http-port", "0")


class Shell:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "a home?#1"  # Characters that mean something in a database URL.
        self.env = {**os.environ, "SLICEWRIGHT_HOME": str(self.home)}
        self.addresses = None
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()

    def run(self, *arguments, status=0, **env):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            env=self.env | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def spawn(self, *arguments, **env):
        """Return the process once it has printed its first line of JSON, which is its `ready`."""
        log = self.folder / f"{arguments[0]}-{len(self._started)}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                [COMMAND, *arguments, "--json"],
                env=self.env | env,
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        self._started.append(process)
        line = process.stdout.readline()
        assert {"temporal", "http"} & set(json.loads(line or "{}")), log.read_text()
        process.ready, process.log = json.loads(line), log
        return process

    def up(self, *options, **env):
        process = self.spawn("up", "--time-scale", "0", *ANY_PORTS, *options, **env)
        self.addresses = process.ready
        return process

    @asynccontextmanager
    async def connected(self):
        async with await Client.connect(self.home) as client:
            yield Live(client, await TemporalClient.connect(self.addresses["temporal"]), self.addresses["http"])


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def temporal_server(process):
    return next(child for child in descendants(process) if child.cmdline()[1:3] == ["server", "start-dev"])


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
