"""Pools, lists of hosts and encodings, against a real server."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from slicewright.adapters import dialects
from slicewright.adapters.dialects import CONNECTIONS_PER_STORE
from slicewright.adapters.event_store.sql import SqlEventStore
from slicewright.adapters.fair_semaphore import FairSemaphore
from slicewright.adapters.home import Home
from slicewright.adapters.locations import Schema, passwords_in, split_url
from slicewright.adapters.profiles.results import ProfileStore
from slicewright.domain.core.errors import StorageBusy, StorageError
from tests.adapters.test_event_store import record
from tests.adapters.test_postgres import as_another_process, rows
from tests.support.postgres import LocalPostgres, new_database, skip_or_fail

OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'slicewright'"
FOREIGN = "café-東京-🙂"


def log_at(url):
    return closing(SqlEventStore(Schema(url, "slicewright_events")))


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def connections(url):
    return rows(url, f"SELECT count(*) {OURS}")[0][0]


@pytest.mark.parametrize("how", ["terminated", "timed out"])
def test_the_next_read_and_write_work_after_the_server_closes_idle_connections(database_url, how):
    with log_at(database_url) as log:
        for position in (1, 2):
            if how == "terminated":
                rows(database_url, f"SELECT pg_terminate_backend(pid) {OURS}")
            else:
                with log.database.reading() as connection:
                    connection.exec_driver_sql("SET idle_session_timeout = 100")
            wait_for(lambda: connections(database_url) == 0)
            if position == 1:
                assert log.head() == 0
        log.append([record(1)])


def test_a_process_keeps_to_its_bound_however_often_it_opens_a_store(database_url):
    def read(log):
        with log.database.reading() as connection:
            return connection.exec_driver_sql("SELECT pg_backend_pid(), pg_sleep(0.002)").scalar()

    with ExitStack() as opened, ThreadPoolExecutor(30) as threads:
        logs = [opened.enter_context(log_at(database_url)) for _ in range(6)]
        backends = set(threads.map(read, logs * 30))
        logs[0].close()
        logs[0].close()
        backends |= set(threads.map(read, logs[1:] * 10))
        assert 1 < len(backends) <= CONNECTIONS_PER_STORE
    wait_for(lambda: connections(database_url) == 0)


def test_writers_that_wait_for_another_process_leave_connections_to_readers(database_url):
    def write(log):
        with log.database.writing():
            return log.head()  # A writer may need a second connection.

    with ExitStack() as opened, ThreadPoolExecutor(12) as threads:
        logs = [opened.enter_context(log_at(database_url)) for _ in range(12)]
        with log_at(as_another_process(database_url)) as other, other.database.writing(may_be_long=True):
            writes = [threads.submit(write, log) for log in logs]
            wait_for(lambda: len(logs[0].database._dialect.writer._queue) == len(logs))
            assert (logs[0].head(), any(each.done() for each in writes)) == (0, False)
        assert [each.result() for each in writes] == [0] * len(logs)


def test_a_wait_for_a_connection_ends_with_the_cause(database_url, monkeypatch):
    with log_at(database_url) as log:
        with ExitStack() as held:
            for _ in range(CONNECTIONS_PER_STORE):
                held.enter_context(log.database.reading())
            monkeypatch.setattr(dialects, "LOCK_WAIT_SECONDS", 0.01)
            with pytest.raises(StorageBusy, match="4 connections to it were all busy"):
                log.head()
        assert log.head() == 0


def test_a_thread_that_asks_again_goes_behind_those_that_wait():
    semaphore, served = FairSemaphore(1), []

    def take(name):
        with semaphore.held():
            served.append(name)

    threads = [threading.Thread(target=take, args=(number,)) for number in range(5)]
    with semaphore.held():
        for count, thread in enumerate(threads, 2):
            thread.start()
            wait_for(lambda count=count: len(semaphore._queue) == count)
    take("again")
    assert served == [0, 1, 2, 3, 4, "again"]


@pytest.fixture
def dead_host():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.mark.parametrize(
    ("hosts", "servers"),
    [
        ("a,b:2", [("a", ""), ("b", "2")]),
        ("[::1]:1,[::1],127.0.0.1:3", [("::1", "1"), ("::1", ""), ("127.0.0.1", "3")]),
        ("%2Frun%2Fpostgresql:1,a:2", [("/run/postgresql", "1"), ("a", "2")]),
    ],
)
def test_hosts_are_split_as_libpq_splits_them_and_shown_without_the_password(hosts, servers, tmp_path):
    url = f"postgresql://u:hunter%402@{hosts}/d?sslpassword=hunter3"
    libpq = psycopg.conninfo.conninfo_to_dict(url)
    assert (
        split_url(url).servers()
        == servers
        == list(zip(*(libpq[key].split(",") for key in ("host", "port")), strict=True))
    )
    assert str(Home(tmp_path, database=url).events) == f"postgresql://{hosts}/d (slicewright_events)"
    assert passwords_in(url) == ["hunter3", "hunter%402", "hunter@2"]


def test_a_dead_host_is_passed_over_and_a_failure_names_each_host(database_url, dead_host):
    parts = split_url(database_url)
    user = parts.user if ":" in parts.user else f"{parts.user}:hunter2"
    url = f"postgresql://{user}@{dead_host},{parts.hosts}{parts.path}?target_session_attrs="
    with log_at(url + "read-write") as log:
        log.append([record(1)])
    with pytest.raises(StorageBusy, match=r"refused.*not in hot standby") as raised:
        log_at(url + "standby")
    assert user.partition(":")[2] not in f"{raised.value} {raised.value.__cause__}"


@pytest.mark.slow
def test_a_standby_is_passed_over_and_a_failover_is_followed(tmp_path):
    if not LocalPostgres.is_installed():
        skip_or_fail("PostgreSQL is not installed")
    with ExitStack() as running:
        standby, primary = LocalPostgres(tmp_path), LocalPostgres(tmp_path)
        for server in (standby, primary):
            running.callback(server.stop)
            server.start()
        with log_at(standby.url) as log:
            log.append([record(1, "second")])
        standby.kill()
        standby.make_standby()
        standby.start()
        hosts = ",".join(split_url(server.url).hosts for server in (standby, primary))
        with log_at(f"postgresql://tests@{hosts}/postgres") as log:
            log.append([record(1, "first")])
            primary.kill()
            assert rows(standby.url, "SELECT pg_promote()") == [(True,)]
            assert [each.event.name for each in log.read()] == ["second"]
            log.append([record(2)])


@pytest.mark.parametrize(("encoding", "client"), [("SQL_ASCII", None), ("UTF8", "LATIN1")])
def test_any_text_is_kept_whole(_postgres, monkeypatch, encoding, client):  # noqa: PT019
    if client:
        monkeypatch.setenv("PGCLIENTENCODING", client)
    with new_database(_postgres, encoding) as url, log_at(url) as log:
        log.append([record(1, FOREIGN)])
        assert [each.event.name for each in log.read(subject=FOREIGN)] == [FOREIGN]


def test_a_narrow_encoding_is_refused_to_a_new_fleet_but_not_to_an_old_one(_postgres, monkeypatch):  # noqa: PT019
    with new_database(_postgres, "LATIN1") as url:
        with pytest.raises(StorageError, match="has the encoding LATIN1"):
            log_at(url)
        with monkeypatch.context() as as_before:
            as_before.setattr(
                dialects.PostgreSql, "create", lambda self, sql: sql.exec_driver_sql(f"CREATE SCHEMA {self.schema}")
            )
            log_at(url).thing.close()
        ProfileStore(Schema(url, "slicewright_profiles")).close()
        with log_at(url) as log:
            with pytest.raises(StorageError, match='no equivalent in encoding "LATIN1"'):
                log.append([record(1, FOREIGN)])
            assert log.read() == []
