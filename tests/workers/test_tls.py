"""Temporal's standard settings for mutual TLS, against a terminator in front of a real server."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme

from slicewright.client import Client, StackUnreachable


@asynccontextmanager
async def tls_in_front_of(address, authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    authority.configure_trust(context)
    authority.issue_cert("temporal.test").configure_cert(context)

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    server.close()


async def test_a_request_goes_through_mutual_tls_and_an_unknown_authority_is_refused(live, monkeypatch):
    authority = trustme.CA()
    own = authority.issue_cert("client.test")
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_NAME", "temporal.test")
    monkeypatch.setenv("TEMPORAL_TLS_CLIENT_CERT_DATA", own.cert_chain_pems[0].bytes().decode())
    monkeypatch.setenv("TEMPORAL_TLS_CLIENT_KEY_DATA", own.private_key_pem.bytes().decode())
    async with (
        tls_in_front_of(live.plain.service_client.config.target_host, authority) as address,
        await Client.connect(live.client._connection.home.path, temporal=address) as client,
    ):
        monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_DATA", trustme.CA().cert_pem.bytes().decode())
        with pytest.raises(StackUnreachable, match="TLS"):
            await client.slices.start_create("s", "v6e", "2x2")
        monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_DATA", authority.cert_pem.bytes().decode())
        assert (await client.slices.create("s", "v6e", "2x2")).state == "ACTIVE"
