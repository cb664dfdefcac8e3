import asyncio
import random
import re

import pytest

from bus.log.messages import messages_of
from bus.message import Origin
from bus.transports.base import TransportError
from bus.transports.capabilities import NoStreamError
from bus.transports.listener import connected
from bus.transports.nats.api import ApiError
from bus.transports.nats.jetstream import JetStream
from bus.transports.nats.stream_history import StreamHistory
from bus.transports.nats.transport import NatsTransport
from tests.support.brokers.jetstream import JetStreamServer
from tests.support.waiting import eventually


class CountingJetStream(JetStream):
    gets = in_flight = most_in_flight = 0

    async def next_message(self, stream, sequence):
        self.gets, self.in_flight = self.gets + 1, self.in_flight + 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return await super().next_message(stream, sequence)
        finally:
            self.in_flight -= 1


@pytest.fixture
def server(tmp_path, started):
    return started(JetStreamServer(tmp_path))


@pytest.fixture
def jetstream(server):
    return CountingJetStream({"url": server.url})


async def read(entries):
    return [list(enumerate(messages_of(entry), entry.first)) async for entry in entries]


async def both_ways(history, start, end):
    forward = [pair for batch in await read(history.forward(start, end)) for pair in batch]
    backward = [pair for batch in reversed(await read(history.backward(start, end))) for pair in batch]
    assert forward == backward
    return dict(forward)


@pytest.mark.parametrize("storage", ["file", "memory"])
@pytest.mark.parametrize("kept_share", [1, 0.7, 0.05])
async def test_any_range_gives_exactly_the_messages_that_are_left(server, jetstream, storage, kept_share):
    chance = random.Random(1)
    server.add_stream("S", storage=storage)
    kept = [n for n in range(1, 301) if chance.random() < kept_share]
    server.requests(("s.kept" if n in kept else "s.gone", b"%d" % n, b"") for n in range(1, 301))
    server.ask("STREAM.PURGE.S", filter="s.gone")
    history = StreamHistory(jetstream, "S")
    everything = await both_ways(history, 1, 301)
    assert {n: int(message.payload) for n, message in everything.items()} == {n: n for n in kept}
    for n, message in everything.items():
        assert (message.origin, message.produced_us) == (Origin("S", n), message.time_us)
    for _ in range(5):
        start, end = sorted(chance.sample(range(1, 302), 2))
        assert list(await both_ways(history, start, end)) == [n for n in kept if start <= n < end]
        assert bool(await history.entry_at(start)) == (start in kept)
        time_us = everything[chance.choice(kept)].time_us + chance.choice([0, 1])
        later = [n for n in kept if everything[n].time_us >= time_us]
        assert await history.start_of_time(time_us) == min(later, default=301)


async def test_a_long_hole_takes_few_requests(server, jetstream):
    server.add_stream("S")
    server.store_numbered("s.kept", 2)
    server.publish([("s.gone", b"")] * 20_000)
    server.store("s.kept", [b"last"])
    server.ask("STREAM.PURGE.S", filter="s.gone")
    assert list(await both_ways(StreamHistory(jetstream, "S"), 1, 20_004)) == [1, 2, 20_003]
    assert jetstream.gets < 50


async def test_large_messages_are_fetched_a_few_at_a_time(server, jetstream):
    server.add_stream("S")
    server.store("s.a", [b"x" * 900_000] * 12)
    assert len(await both_ways(StreamHistory(jetstream, "S"), 1, 13)) == 12
    assert jetstream.most_in_flight == 2


async def test_repeated_headers_and_odd_bytes_are_kept(server, jetstream):
    server.add_stream("S")
    server.store("s.a", [b"\x00\xff", b""], b"Via: a\r\nKey: k\r\nVia: b\r\n")
    first, second = (await both_ways(StreamHistory(jetstream, "S"), 1, 3)).values()
    assert (first.payload, second.payload) == (b"\x00\xff", b"")
    assert first.headers == (("Via", "a"), ("Key", "k"), ("Via", "b"))


@pytest.mark.parametrize("retention", ["limits", "workqueue", "interest"])
async def test_reading_changes_neither_the_stream_nor_its_consumers(server, jetstream, retention):
    server.add_stream("S", retention=retention)
    consumer = {"durable_name": "worker", "ack_policy": "explicit"}
    server.ask("CONSUMER.DURABLE.CREATE.S.worker", stream_name="S", config=consumer)
    server.store_numbered("s.a", 20)

    def state():
        consumers = server.ask("CONSUMER.LIST.S")["consumers"]
        progress = [(each["name"], each["delivered"], each["num_pending"]) for each in consumers]
        return server.ask("STREAM.INFO.S")["state"], progress

    before = state()
    assert len(await both_ways(StreamHistory(jetstream, "S"), 1, 21)) == 20
    assert state() == before


async def test_own_requests_are_not_traffic_but_those_of_others_are(server, jetstream):
    server.add_stream("S")
    server.store_numbered("s.a", 3)
    async with connected(NatsTransport({"url": server.url})) as transport:
        await transport.subscribe([">"])
        await jetstream.streams()
        await both_ways(StreamHistory(jetstream, "S"), 1, 9)
        with pytest.raises(NoStreamError, match="there is no stream 'T'"):
            await jetstream.stream("T")
        server.ask("STREAM.INFO.S")
        seen = []
        while len(seen) < 3:
            seen += [message.subject for message in (await transport.receive()).messages]
    assert sorted(seen) == ["$JS.API.STREAM.INFO.S", "$JS.EVENT.ADVISORY.API", "_INBOX.other"]


@pytest.mark.parametrize("name", ["", "a.b", "*", ">", "a b", "S 0\r\nPING", "x" * 256])
async def test_a_name_cannot_reach_another_subject(jetstream, name):
    with pytest.raises(NoStreamError, match="is not a stream's name"):
        await jetstream.next_message(name, 1)


@pytest.mark.parametrize("patterns", [[], [">"]], ids=["alone", "beside-a-bridge"])
async def test_a_server_without_jetstream_says_so(nats_server, patterns):
    async with connected(NatsTransport({"url": nats_server.url})) as transport:
        await transport.subscribe(patterns)
        with pytest.raises(ApiError, match="has no JetStream"):
            await JetStream({"url": nats_server.url}).streams()


@pytest.mark.parametrize(
    ("action", "denied", "expected"),
    [
        ("publish", "$JS.API.>", r"may not publish to \$JS.API.STREAM.LIST"),
        ("subscribe", "_INBOX.>", "may not subscribe to _INBOX.busboard-jetstream.>"),
    ],
)
async def test_a_missing_permission_is_named(tmp_path, started, action, denied, expected):
    user = f'{{ user: u, password: p, permissions: {{ {action}: {{ deny: "{denied}" }} }} }}'
    server = started(JetStreamServer(tmp_path, f"authorization {{ users: [{user}] }}"))
    with pytest.raises(ApiError, match=expected):
        await JetStream({"url": server.url, "user": "u", "password": "p"}).streams()


async def test_one_connection_is_shared_and_closed_when_idle(tmp_path, started):
    server = started(JetStreamServer(tmp_path, "debug: true"))

    def closed_connections():
        return len(re.findall("busboard-jetstream.*connection closed", server.log_file.read_text()))

    jetstream = JetStream({"url": server.url}, idle_seconds=0.3)
    for closed in (1, 2):
        await asyncio.gather(*(jetstream.streams() for _ in range(5)))
        await eventually(lambda closed=closed: closed_connections() == closed)


async def test_it_connects_again_after_an_outage(server, jetstream):
    server.add_stream("S")
    await jetstream.streams()
    server.kill()
    for _ in range(2):
        with pytest.raises(TransportError):
            await jetstream.streams()
    server.start()
    assert [info.config.name for info in await jetstream.streams()] == ["S"]
