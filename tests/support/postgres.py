"""A PostgreSQL for tests: from a URL in a setting, else from testcontainers, else from a local install."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from sqlalchemy import make_url

URL_SETTING = "TEST_POSTGRES_URL"
REQUIRED_SETTING = "TEST_POSTGRES_REQUIRED"


def skip_or_fail(reason):
    if os.getenv(REQUIRED_SETTING):
        pytest.fail(f"{REQUIRED_SETTING} is set, but {reason}")
    pytest.skip(reason)


def _programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return next((Path(each).resolve().parent for each in found if each), None)


class LocalPostgres:
    """A cluster of its own, on loopback. `folder` gets its log."""

    def __init__(self, folder):
        self._log = Path(folder) / "postgres.log"
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}
        self._data = Path(tempfile.mkdtemp(prefix="slicewright-postgres-"))
        if self._as:
            shutil.chown(self._data, **self._as)
        initdb = [
            _programs() / "initdb",
            "-D",
            self._data,
            "-U",
            "tests",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, capture_output=True, cwd=self._data, **self._as)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://tests@127.0.0.1:{self._port}/postgres"
        self._server = None

    @staticmethod
    def is_installed():
        return _programs() is not None

    def make_standby(self):
        """From its next start the server is in recovery, with no primary to follow."""
        (self._data / "standby.signal").touch()

    def start(self):
        command = [_programs() / "postgres", "-D", self._data, "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        with self._log.open("a") as log:
            self._server = psutil.Popen(command, stdout=log, stderr=log, cwd=self._data, **self._as)
        deadline = time.monotonic() + 90
        while self._server.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.url).close()
            time.sleep(0.05)
        raise AssertionError(self._log.read_text())

    def kill(self):
        if self._server is None or self._server.poll() is not None:
            return
        self._server.suspend()  # So that it starts no child after they are listed.
        children = self._server.children(recursive=True)
        for process in (*children, self._server):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._server.wait()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                while child.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)

    def stop(self):
        if self._server is not None and self._server.poll() is None:
            self._server.send_signal(3)  # Immediate, but it gives its shared memory back.
            self._server.wait()
        shutil.rmtree(self._data)


def _has_docker():
    """By its socket alone, so that no other host is ever asked."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.connect("/var/run/docker.sock")
        return "DOCKER_HOST" not in os.environ
    return False


@contextmanager
def postgres_server(folder):
    if url := os.getenv(URL_SETTING):
        yield url
    elif _has_docker():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer("postgres:17", driver=None) as container:
            yield container.get_connection_url()
    elif LocalPostgres.is_installed():
        server = LocalPostgres(folder)
        try:
            server.start()
            yield server.url
        finally:
            server.stop()
    else:
        skip_or_fail(f"there is no PostgreSQL: set {URL_SETTING}, start Docker, or install it")


@contextmanager
def new_database(server_url, encoding=None):
    name = f"slicewright_test_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        options = f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0" if encoding else ""
        admin.execute(f"CREATE DATABASE {name} {options}")
        try:
            yield make_url(server_url).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
