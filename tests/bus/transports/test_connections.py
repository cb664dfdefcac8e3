"""WebSocket, and NATS's TLS-first handshake. test_contract.py also runs over WebSocket."""

import asyncio
import os
from contextlib import closing

import pytest
from websockets.asyncio.server import serve

from bus.message import Message
from bus.transports import KINDS
from bus.transports.base import OptionError, TransportError
from bus.transports.listener import connected
from bus.transports.nats.durable import connection
from tests.support.brokers.credentials import Identity
from tests.support.brokers.transports import receive
from tests.support.peers.impostors import answering, impostor
from tests.support.servers import MosquittoServer, MosquittoWebSocketServer, NatsServer, NatsWebSocketServer


def opened(kind, url, **options):
    return connected(KINDS[kind].open(KINDS[kind].clean({"url": url} | options)))


@pytest.mark.parametrize("way", ["nats first", "nats wss", "nats wss current", "mqtt wss"])
async def test_tls_is_verified_and_carries_large_messages(tmp_path, started, way):
    ca = Identity(tmp_path, "ca")
    own, client = Identity(tmp_path, "server", ca), Identity(tmp_path, "client", ca)
    options = {"ca": ca.certificate, "certificate": client.certificate, "key": client.key}
    tls = f'cert_file: "{own.certificate_file}", key_file: "{own.key_file}", '
    tls += f'ca_file: "{ca.certificate_file}", verify: true'
    if way == "nats first":
        server, options["tls_first"] = (
            NatsServer(tmp_path, f"tls {{ {tls}, handshake_first: true }}", current=True),
            "True",
        )
    elif way == "mqtt wss":
        files = f"certfile {own.certificate_file}\nkeyfile {own.key_file}\ncafile {ca.certificate_file}"
        server = MosquittoWebSocketServer(tmp_path, f"{files}\nallow_anonymous true")
    else:
        server = NatsWebSocketServer(tmp_path, tls=f"tls {{ {tls} }}", current="current" in way)
    kind, url = way[:4], started(server).url
    # Mosquitto reads a WebSocket slowly.
    payloads = [os.urandom(900_000 if kind == "nats" else 3000) for _ in range(8)]
    async with opened(kind, url, **options) as transport:
        await transport.subscribe(["a"])
        await transport.publish([Message("a", each) for each in payloads])
        assert [each.payload for each in await receive(transport, 8)] == payloads
    if kind == "nats":
        async with connection({"url": url} | options) as durable:
            assert durable.is_connected
    for address, changed in ((url, {"ca": ""}), (url.replace("127.0.0.1", "localhost"), {})):
        with pytest.raises(TransportError, match="certificate is not trusted"):
            async with opened(kind, address, **options | changed):
                pass


async def test_mqtt_packets_larger_than_the_socket_takes_cross_a_gateway_that_pings(tmp_path, started):
    broker, payloads = started(MosquittoServer(tmp_path)), [os.urandom(900_000) for _ in range(12)]

    async def relay(client):
        reader, writer = await asyncio.open_connection("127.0.0.1", broker.port)

        async def down():
            while data := await reader.read(50_000):
                await client.send([data[:1], data[1:]])

        await (await client.ping())
        with closing(writer):
            sending = asyncio.create_task(down())
            async for data in client:
                writer.write(data)
            sending.cancel()

    async with (
        serve(relay, "127.0.0.1", 0, subprotocols=["mqtt"]) as gateway,
        opened("mqtt", f"ws://127.0.0.1:{gateway.sockets[0].getsockname()[1]}") as transport,
    ):
        await transport.subscribe(["a"])
        await transport.publish([Message("a", each) for each in payloads])
        assert [each.payload for each in await receive(transport, 12)] == payloads


@pytest.mark.parametrize("kind", ["nats", "mqtt"])
@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ("307 Moved", "does not follow"),
        ("404 No", "HTTP 404 to a WebSocket at /a/b"),
        ("?", "not answer as a WebSocket"),
    ],
)
async def test_refused_handshake_is_explained_and_no_redirect_is_followed(kind, status, cause):
    visits = []

    async def note(reader, writer):
        visits.append(await reader.read(1))

    async with impostor(note) as elsewhere:
        answer = f"HTTP/1.1 {status}\r\nLocation: ws://{elsewhere}/\r\nContent-Length: 0\r\n\r\n"
        async with impostor(answering(answer.encode())) as address:
            with pytest.raises(TransportError, match=cause):
                async with opened(kind, f"ws://{address}/a/b", user="u", password="p"):
                    pass
    assert not visits


@pytest.mark.parametrize("kind", ["nats", "mqtt"])
def test_address_keeps_its_path_and_loses_its_login(kind):
    cleaned = KINDS[kind].clean({"url": "WSS://u:p@Broker/Bus/é"})
    assert (
        cleaned
        == KINDS[kind].clean(cleaned)
        == {"url": "wss://broker:443/Bus/%C3%A9", "user": "u", "password": "p"}
    )


@pytest.mark.parametrize(
    ("kind", "options", "problem"),
    [
        ("mqtt", {"url": "wss://h/mqtt?token=hunter2"}, "after its path"),
        ("nats", {"url": "ws://h, nats://h"}, "one scheme"),
        ("nats", {"url": "wss://h", "tls_first": "true"}, "not for a WebSocket"),
        ("nats", {"url": "h", "tls_first": "maybe"}, "choose one of false, true"),
        ("mqtt", {"url": "h", "client_id": "*-*"}, "keep one"),
        ("mqtt", {"url": "h", "client_id": "a\0"}, "U.0000"),
        ("redis", {"url": "ws://h"}, "does not begin with"),
    ],
)
def test_bad_settings_are_refused(kind, options, problem):
    with pytest.raises(OptionError, match=problem) as refusal:
        KINDS[kind].clean(options)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("kind", ["nats", "mqtt"])
def test_certificate_needs_wss(tmp_path, kind):
    with pytest.raises(OptionError, match="begin it with wss://"):
        KINDS[kind].clean({"url": "ws://h", "ca": Identity(tmp_path, "ca").certificate})
