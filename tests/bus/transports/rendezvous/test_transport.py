import asyncio
from contextlib import asynccontextmanager

import pytest

from bus.codecs import values
from bus.fields import Field, FieldType
from bus.message import Message
from bus.transports.base import TransportError
from bus.transports.listener import connected
from bus.transports.rendezvous import RENDEZVOUS, transport
from bus.transports.rendezvous.advisories import write_advisory
from bus.transports.rendezvous.envelopes import write_envelope
from tests.support.brokers.transcript import FROM_DAEMON, sent
from tests.support.brokers.transports import receive
from tests.support.peers.impostors import impostor
from tests.support.servers import RendezvousDaemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with RendezvousDaemon(tmp_path_factory.mktemp("daemon")) as running:
        yield running


def client_of(url, **options):
    return connected(RENDEZVOUS.open({"daemon": url} | options))


@asynccontextmanager
async def daemon_that_says(data):
    async def talk(reader, writer):
        writer.write(data)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(talk, "127.0.0.1") as server:
        yield f"tcp:{server.sockets[0].getsockname()[1]}"


async def test_request_gets_its_reply_through_an_inbox(daemon):
    async with (
        client_of(daemon.url) as asker,
        client_of(daemon.url) as responder,
        client_of(daemon.url) as monitor,
    ):
        await responder.subscribe(["SVC"])
        await monitor.subscribe([">"])
        answer = asyncio.create_task(asker.request(Message("SVC", b"ping"), 30))
        (request,) = await receive(responder, 1)
        await responder.publish([Message(request.reply, b"pong"), Message("END")])
        assert values((await answer).payload) == {"DATA": "pong"}
        assert await asker.request(Message("NOBODY"), 0.01) is None
        assert [message.subject for message in await receive(monitor, 3)] == ["SVC", "END", "NOBODY"]


async def test_advisories_are_messages_only_for_who_names_them(daemon):
    async with client_of(daemon.url) as monitor, client_of(daemon.url) as other:
        await monitor.subscribe([">", "_RV.INFO.SYSTEM.LISTEN.START.X.>"])
        await other.subscribe(["Y.1", "X.*"])
        assert [message.subject for message in await receive(monitor, 1)] == [
            "_RV.INFO.SYSTEM.LISTEN.START.X.*"
        ]


async def test_services_do_not_hear_each_other_and_a_wrong_network_is_refused(daemon):
    async with (
        client_of(daemon.url, service="7601") as first,
        client_of(daemon.url, service="7602") as second,
    ):
        await first.subscribe(["A.>"])
        await second.publish([Message("A.other")])
        await first.publish([Message("A.own")])
        assert [message.subject for message in await receive(first, 1)] == ["A.own"]
        with pytest.raises(TransportError, match="code 5"):
            async with client_of(daemon.url, service="7601", network="lan0"):
                pass


async def test_losses_are_reported_by_a_daemon_that_echoes_nothing(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_ECHO_SECONDS", 0.01)
    advisories = [
        write_advisory("CLIENT.SLOWCONSUMER", [Field("dropped", FieldType.U32, 12)], "ERROR"),
        write_advisory("DATALOSS.INBOUND.BCAST", [Field("lost", FieldType.U32, 3)], "ERROR"),
    ]
    said = sent("publisher", FROM_DAEMON, 10) + b"".join(
        write_envelope(each.subject, each.payload) for each in advisories
    )
    async with daemon_that_says(said) as url, client_of(url) as client:
        await client.subscribe(["A"])
        delivery = await client.receive()
    assert "did not come back" in client.steps[-1]
    assert list(delivery.dropped.values()) == [12]
    assert delivery.notices == ["The daemon reports data loss (DATALOSS.INBOUND.BCAST, lost 3)."]


async def test_handshake_that_stops_says_where(monkeypatch):
    monkeypatch.setattr(transport, "_CONNECT_SECONDS", 0.5)
    async with daemon_that_says(sent("publisher", FROM_DAEMON, 5)) as url:
        with pytest.raises(TransportError, match="waiting for its answer to the service and network"):
            async with client_of(url):
                pass


async def test_send_to_a_daemon_that_stops_reading_fails(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_ECHO_SECONDS", 0.01)
    monkeypatch.setattr(transport, "_SILENCE_SECONDS", 0.1)
    done = asyncio.Event()

    async def never_read(reader, writer):
        writer.write(sent("publisher", FROM_DAEMON, 10))
        await done.wait()

    async with impostor(never_read) as address, client_of(address) as client:
        with pytest.raises(TransportError, match="stopped reading"):
            await client.publish([Message("A", b"\0" * 1_000_000)] * 30)
        done.set()


async def test_daemon_that_echoes_nothing_has_read_everything_after_a_close(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_ECHO_SECONDS", 0.01)
    heard = []

    async def read_all(reader, writer):
        writer.write(sent("publisher", FROM_DAEMON, 10))
        heard.append(await reader.read())

    async with impostor(read_all) as address, client_of(address) as client:
        await client.publish([Message("A", b"x" * 100_000)] * 20 + [Message("A", b"the end")])
        monkeypatch.setattr(transport, "_FIRST_ECHO_SECONDS", 30)
    # The trial message to its own inbox went first.
    assert heard[0].endswith(b"the end\0")


async def test_message_with_a_received_envelopes_other_fields_can_be_sent_again(daemon):
    async with client_of(daemon.url) as client:
        await client.subscribe(["A"])
        await client.publish([Message("A", b"again", headers=(("rv:seq", "7"),))])
        (message,) = await receive(client, 1)
    assert (values(message.payload), message.headers) == ({"DATA": "again"}, ())
