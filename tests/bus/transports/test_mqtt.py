import asyncio
import signal
import subprocess
from contextlib import aclosing

import aiomqtt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from bus.errors import BusboardError
from bus.message import Message
from bus.transports.backlog import TOO_SLOW
from bus.transports.base import OptionError, RefusedError, TransportError
from bus.transports.listener import Disconnected, Subscribed, connected, listen
from bus.transports.mqtt import MQTT
from tests.support.brokers.credentials import Identity
from tests.support.brokers.transports import next_of, receive
from tests.support.peers.impostors import answering, impostor
from tests.support.servers import MosquittoServer, program

RETAIN, RETAINED = ("mqtt:retain", "true"), ("mqtt:retained", "true")
ACCEPTED = b"\x20\x03\x00\x00\x00"
versions = pytest.mark.parametrize("version", ["5", "3.1.1"])


@pytest.fixture
def serve(tmp_path, started):
    return lambda extra="": started(MosquittoServer(tmp_path, f"allow_anonymous true\n{extra}"))


def transport_to(url, **options):
    return MQTT.open(MQTT.clean({"url": url} | options))


async def echo(transport, *messages):
    async with connected(transport):
        await transport.subscribe(["#"])
        await transport.publish(messages)
        return await receive(transport, len(messages))


async def stored(url, version):
    """What the broker retains."""
    async with connected(transport_to(url, version=version)) as transport:
        await transport.subscribe(["#"])
        await transport.publish([Message("end")])
        messages = []
        while not messages or messages[-1].subject != "end":
            messages += await receive(transport, 1)
        return messages[:-1]


@versions
async def test_odd_topics_arrive_as_published(serve, version):
    topics = ["/", "/a", "a/", "a//b", "a.b/c.d", " a b ", "a/*/>", "_INBOX.1", "\ufeffé"]
    received = await echo(transport_to(serve().url, version=version), *map(Message, topics))
    assert [message.subject for message in received] == topics


@versions
async def test_resending_never_changes_what_the_broker_retains(serve, version):
    url = serve().url
    async with connected(transport_to(url, version=version)) as transport:
        await transport.publish([Message("state", b"old", headers=(RETAIN,))])
        (old,) = await stored(url, version)
        assert old.headers == (RETAINED,)
        await transport.publish([Message("state", b"new", headers=(RETAIN,))])
        await transport.publish([old, Message("state", b"", headers=old.headers)])
        assert [message.payload for message in await stored(url, version)] == [b"new"]
        await transport.publish([Message("state", b"", headers=(RETAIN,))])
        assert await stored(url, version) == []


@versions
async def test_qos_is_shown_and_kept_by_a_resend(serve, version):
    transport = transport_to(serve().url, version=version, qos="2", publish_qos="0")
    sent = [Message("a", headers=(("mqtt:qos", qos),) if qos else ()) for qos in ("", "1", "2", "2")]
    resent = await echo(transport, *await echo(transport, *sent))
    assert [message.headers for message in resent] == [message.headers for message in sent]


@pytest.mark.parametrize("correlation", [b"id-7", b"\x00\xff", b""])
async def test_another_clients_properties_survive_a_resend(serve, correlation):
    server, properties = serve(), Properties(PacketTypes.PUBLISH)
    properties.UserProperty = [("hop", "a"), RETAIN, ("hop", "b")]
    properties.ResponseTopic, properties.CorrelationData = "answers/1", correlation
    properties.ContentType, properties.PayloadFormatIndicator = "text/plain", 1
    async with (
        connected(transport_to(server.url)) as transport,
        aiomqtt.Client("127.0.0.1", server.port, protocol=aiomqtt.ProtocolVersion.V5) as other,
    ):
        await transport.subscribe(["a"])
        await other.publish("a", b"hi", properties=properties)
        (message,) = await receive(transport, 1)
        assert message.reply == "answers/1"
        assert message.headers[:3] == (("hop", "a"), ("mqtt:user:mqtt:retain", "true"), ("hop", "b"))
        await other.subscribe("a")
        await transport.publish([message])
        assert (await anext(other.messages)).properties.json() == properties.json()
    assert await stored(server.url, "5") == []


async def test_closing_leaves_nothing_behind_on_the_loop(serve, caplog):
    url = serve().url
    for _ in range(2):
        await echo(transport_to(url), Message("a"))
    assert not caplog.records


async def test_byte_order_mark_in_a_property_does_not_cost_the_connection(serve):
    headers = (("note", "\ufeffx"),)
    assert (await echo(transport_to(serve().url), Message("a", headers=headers)))[0].headers == headers


@pytest.mark.parametrize(
    ("headers", "payload", "complaint"),
    [
        ([("mqtt:qos", "3")], b"", "from 0 to 2"),
        ([("mqtt:qos", "2")], b"", "at most 1"),
        ([("mqtt:qos", "1")] * 2, b"", "twice"),
        ([("mqtt:retain", "maybe")], b"", "true or false"),
        ([RETAIN], b"", "retains no messages"),
        ([("mqtt:retian", "true")], b"", "not known"),
        ([("mqtt:correlation-data-hex", "xy")], b"", "hexadecimal"),
        ([("note", "a\nb")], b"", r"U\+000A"),
        ([], b"x" * 1024, "maximum packet size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_carried_is_refused(serve, headers, payload, complaint):
    url = serve("max_qos 1\nretain_available false\nmax_packet_size 1024").url
    with pytest.raises(RefusedError, match=complaint):
        await echo(transport_to(url), Message("a", payload, headers=tuple(headers)))


@versions
async def test_login(serve, tmp_path, version):
    passwords = tmp_path / "passwords"
    subprocess.check_call([program("mosquitto_passwd"), "-b", "-c", passwords, "u", "p@ss"])  # noqa: ASYNC221
    url = serve(f"allow_anonymous false\npassword_file {passwords}").url
    assert await echo(transport_to(url.replace("//", "//u:p%40ss@"), version=version), Message("a"))
    for login in ({"user": "u", "password": "x"}, {}):
        with pytest.raises(TransportError, match="refused the login"):
            await echo(transport_to(url, version=version, **login))


async def test_private_ca_and_client_certificate(serve, tmp_path):
    authority = Identity(tmp_path, "ca")
    server, client = Identity(tmp_path, "server", authority), Identity(tmp_path, "client", authority)
    plain = serve(
        f"cafile {authority.certificate_file}\ncertfile {server.certificate_file}\n"
        f"keyfile {server.key_file}\nrequire_certificate true"
    ).url
    url, identity = plain.replace("mqtt", "mqtts"), {"certificate": client.certificate, "key": client.key}
    large = Message("a", b"x" * 3_000_000)
    (received,) = await echo(transport_to(url, ca=authority.certificate, **identity), large)
    assert received.payload == large.payload
    for transport, complaint in (
        (transport_to(url, **identity), "not trusted"),
        (transport_to(url, ca=authority.certificate), "cannot connect"),
        (transport_to(plain), "mqtts://|not the MQTT protocol"),
    ):
        with pytest.raises(TransportError, match=complaint):
            await echo(transport)


@pytest.mark.parametrize("qos", ["1", "2"])
async def test_denied_publish_is_an_error(serve, tmp_path, qos):
    (tmp_path / "acl").write_text("topic readwrite open/#\n")
    async with connected(
        transport_to(serve(f"acl_file {tmp_path / 'acl'}").url, publish_qos=qos)
    ) as transport:
        with pytest.raises(RefusedError, match="1 of 2 messages, the first on 'secret/1': not authorized"):
            await transport.publish([Message("open/1"), Message("secret/1")])
        await transport.publish([Message("open/2")])


async def read_packet(reader):
    first_byte, length = await reader.readexactly(2)
    return first_byte, await reader.readexactly(length)


def old_broker(refusal, asked):
    """Speaks only 3.1.1, and grants only filters that begin `open` or end `alarm`."""

    async def converse(reader, writer):
        if (await read_packet(reader))[1][6] == 5:
            writer.write(refusal)
            return
        writer.write(b"\x20\x02\x00\x00")
        while (packet := await read_packet(reader))[0] == 0x82:
            asked.append(topic_filter := packet[1][4:-1].decode())
            granted = topic_filter.startswith("open") or topic_filter.endswith("alarm")
            writer.write(b"\x90\x03" + packet[1][:2] + (b"\x00" if granted else b"\x80"))

    return converse


@pytest.mark.parametrize("refusal", [b"\x20\x02\x00\x01", b"\x20\x03\x00\x84\x00", b""])
async def test_falls_back_to_3_1_1_unless_told_not_to(refusal):
    async with impostor(old_broker(refusal, [])) as address:
        async with connected(transport_to(address)) as transport:
            assert transport.steps[-1].endswith("MQTT 3.1.1")
        with pytest.raises(TransportError, match="version" if refusal else "closed"):
            await echo(transport_to(address, version="5"))


async def test_denied_subscription_is_reported_and_the_others_are_made():
    asked = []
    async with impostor(old_broker(b"", asked)) as address, connected(transport_to(address)) as transport:
        await transport.subscribe(["#", "open/#", "+/alarm", "$share/group/open"])
        assert transport.denied.keys() == {"#", "$share/group/open"}
        assert "denied the subscription to '#'" in transport.denied["#"]
        assert asked == ["#", "+/#", "open/#", "+/alarm"]
        assert "twice" in (await transport.receive()).notices[0]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not the MQTT protocol"),
        (b"\x20\xff\xff\xff\xff\xff", "not the MQTT protocol"),
        (b"\x20\x00", "not the MQTT protocol"),
        (ACCEPTED + b"\x30\x03\xff\xff\x00", "not the MQTT protocol"),
        (ACCEPTED + b"\x00\x00", "not the MQTT protocol"),
        (ACCEPTED + b"\xe0\x01\x8b", "server shutting down"),
        (b"\x20\x02\x00\x03", "server unavailable"),
        (b"", "did not answer in time"),
    ],
)
async def test_garbage_and_refusals_are_explained_and_retried(answer, cause, monkeypatch, caplog):
    monkeypatch.setattr("bus.transports.mqtt.client._CONNECT_SECONDS", 5 if answer else 0.2)
    async with (
        impostor(answering(answer)) as address,
        aclosing(listen(transport_to(address), ["#"])) as events,
    ):
        for _ in range(2):
            assert cause in (await next_of(events, Disconnected)).reason
    assert not caplog.records


async def test_broker_that_is_down_is_explained(serve):
    server = serve()
    server.kill()
    with pytest.raises(TransportError, match=f"cannot connect to {server.url}: connection refused"):
        await echo(transport_to(server.url))


async def test_broker_that_stops_answering_is_noticed(serve, monkeypatch):
    monkeypatch.setattr("bus.transports.mqtt.client.KEEPALIVE_SECONDS", 1)
    server = serve()
    async with aclosing(listen(transport_to(server.url), ["#"])) as events:
        await next_of(events, Subscribed)
        server.process.send_signal(signal.SIGSTOP)
        assert "stopped answering" in (await next_of(events, Disconnected)).reason


async def test_messages_that_nobody_takes_are_dropped_and_counted(serve, monkeypatch):
    monkeypatch.setattr("bus.transports.backlog.BACKLOG_BYTES", 2000)
    async with connected(transport_to(serve().url, publish_qos="0")) as transport, asyncio.timeout(30):
        await transport.subscribe(["a"])
        await transport.publish([Message("a")] * 100)
        delivery = await transport.receive()
        assert len(delivery.messages) + delivery.dropped[TOO_SLOW] == 100 > len(delivery.messages)


@pytest.mark.parametrize(
    ("options", "option"),
    [
        ({"url": "http://broker"}, "url"),
        ({"version": "4"}, "version"),
        ({"qos": "3"}, "qos"),
        ({"password": "p"}, "user"),
    ],
)
def test_bad_option_is_named(options, option):
    with pytest.raises(OptionError) as raised:
        MQTT.clean({"url": "broker"} | options)
    assert raised.value.option == option


def test_certificate_is_not_ignored_on_a_plain_url(tmp_path):
    with pytest.raises(BusboardError, match="mqtts://"):
        MQTT.clean({"url": "mqtt://broker", "ca": Identity(tmp_path, "ca").certificate})


def test_options_are_stored_plainly():
    given = {"url": " MQTTS://u:p@Broker/ ", "version": "5.0", "qos": "0", "publish_qos": "0"}
    stored = {"url": "mqtts://broker:8883", "user": "u", "password": "p", "version": "5", "publish_qos": "0"}
    assert MQTT.clean(given) == stored
