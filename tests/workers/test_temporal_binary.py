"""Fetching the server, from a channel that the test builds and serves on loopback."""

import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import rattler

from slicewright.adapters.settings import Settings
from slicewright.domain.core.errors import InvalidRequest, OperationFailed
from slicewright.workers import temporal_binary
from slicewright.workers.temporal_binary import VERSION, find_temporal

PLATFORM = str(rattler.Subdir.current())
PROGRAM = b"#!/bin/sh\n"


@pytest.fixture
def channel(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    name = f"temporalio-cli-{VERSION}-0.tar.bz2"
    for subdir in (PLATFORM, "noarch"):
        (tmp_path / "channel" / subdir).mkdir(parents=True)
    package = tmp_path / "channel" / PLATFORM / name
    with tarfile.open(package, "w:bz2") as archive:
        entry = tarfile.TarInfo("bin/temporal")
        entry.size, entry.mode = len(PROGRAM), 0o755
        archive.addfile(entry, io.BytesIO(PROGRAM))
    sha256 = hashlib.sha256(package.read_bytes()).hexdigest()
    record = {"name": "temporalio-cli", "version": VERSION, "build": "0", "build_number": 0, "depends": []}
    record |= {"sha256": sha256, "size": package.stat().st_size, "subdir": PLATFORM}
    (package.parent / "repodata.json").write_text(json.dumps({"packages": {name: record}}))
    (tmp_path / "channel/noarch/repodata.json").write_text('{"packages": {}}')
    monkeypatch.setattr(temporal_binary, "PINNED_BUILDS", {PLATFORM: ("0", sha256)})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SLICEWRIGHT_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield package
        server.shutdown()


def settings(tmp_path, binary=None):
    return Settings(cache=tmp_path / "cache", temporal_binary=binary)


async def test_it_is_fetched_once_with_progress(channel, tmp_path):
    progress = []
    found = await find_temporal(settings(tmp_path), lambda *sizes: progress.append(sizes))
    assert found.read_bytes() == PROGRAM
    assert progress[-1] == (channel.stat().st_size,) * 2
    channel.unlink()
    assert await find_temporal(settings(tmp_path)) == found


@pytest.mark.parametrize("pinned", [True, False])
async def test_a_package_with_another_checksum_is_refused_and_nothing_is_kept(channel, tmp_path, monkeypatch, pinned):
    if pinned:
        monkeypatch.setattr(temporal_binary, "PINNED_BUILDS", {PLATFORM: ("0", "0" * 64)})
    else:
        monkeypatch.setattr(temporal_binary, "PINNED_BUILDS", {})
        channel.write_bytes(channel.read_bytes() + b"\0")
    with pytest.raises(OperationFailed, match="its SHA-256 is"):
        await find_temporal(settings(tmp_path))
    assert [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()] == ["fetch.lock"]


async def test_a_failed_fetch_says_what_to_do_instead(channel, tmp_path):
    channel.unlink()
    with pytest.raises(OperationFailed, match=r"could not be fetched .* put `temporal` on the PATH"):
        await find_temporal(settings(tmp_path))


async def test_a_setting_comes_before_the_path_and_the_path_before_a_fetch(channel, tmp_path):
    on_path, chosen = tmp_path / "bin" / "temporal", tmp_path / "bin" / "chosen"
    on_path.parent.mkdir()
    for program in (on_path, chosen):
        program.touch(0o755)
    assert await find_temporal(settings(tmp_path)) == on_path
    assert await find_temporal(settings(tmp_path, chosen)) == chosen
    with pytest.raises(InvalidRequest, match="is not a program"):
        await find_temporal(settings(tmp_path, tmp_path / "missing"))
