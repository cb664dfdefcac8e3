"""Correspondents on real brokers, and their ledgers."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from bus.certified.ledger import Batch, Ledger, skip_used_numbers
from bus.certified.settings import Certification, CertifiedError
from bus.certified.transport import CertifiedTransport
from bus.codecs import encode, values
from bus.fields import Field, FieldType
from bus.message import Message
from bus.times import now_us
from bus.transports import KINDS
from bus.transports.listener import connected
from portal.client.certified import correspondent
from portal.client.ledgers import with_ledger
from tests.support.brokers.transports import receive
from tests.support.servers import MosquittoServer, NatsServer, RedisServer, RendezvousDaemon
from tests.support.waiting import eventually

SERVERS = {"nats": NatsServer, "mqtt": MosquittoServer, "rendezvous": RendezvousDaemon, "local": RedisServer}


def numbered(start, end):
    return [Message("n", encode([Field("n", FieldType.I32, n)], "rendezvous")) for n in range(start, end)]


def payloads(messages):
    return [(each.subject, each.payload, each.headers) for each in messages]


@pytest.mark.parametrize("kind", SERVERS)
async def test_late_listener_gets_all_once_across_restarts_of_both(kind, tmp_path, started):
    port, bus = started(SERVERS[kind](tmp_path)).port, KINDS[kind]
    options = {
        "rendezvous": {"daemon": f"tcp:127.0.0.1:{port}"},
        "local": {"name": "l", "redis_url": f"redis://127.0.0.1:{port}"},
    }.get(kind, {"url": f"{kind}://127.0.0.1:{port}"})

    def opened(name, patterns=(), **settings):
        settings = Certification(name=name, ledger=str(tmp_path / name), **settings)
        return connected(CertifiedTransport(bus.open(options), bus, settings, patterns))

    async with connected(bus.open(options)) as ordinary, opened("from", listeners=["to"]) as sender:
        await ordinary.subscribe(["n"])
        await sender.publish(numbered(0, 10))
        assert [values(each.payload)["n"] for each in await receive(ordinary, 10)] == list(range(10))
    async with opened("from") as sender:
        async with opened("to", ["n"]) as listener:
            assert payloads((await listener.receive()).messages[:1]) == payloads(numbered(0, 1))
            await listener.confirm(1)
        async with opened("to", ["n"]) as listener:
            await sender.publish(numbered(10, 20))
            assert payloads(await receive(listener, 19)) == payloads(numbered(1, 20))
            await listener.confirm()
            await asyncio.wait_for(sender.drain(), 30)
        assert [(each.name, each.confirmed, each.unconfirmed) for each in sender.listeners()] == [
            ("to", 20, 0)
        ]
    ledger = Ledger(tmp_path / "from", "from", sync=False)
    assert (ledger.owed(), ledger.state.next_sequence) == ([], 21)
    ledger.close()


async def test_a_sender_rests_while_nothing_is_owed_and_polls_again_once_something_is(nats_server, tmp_path):
    bus, options = KINDS["nats"], {"url": nats_server.url}
    settings = Certification(name="from", ledger=str(tmp_path / "from"), listeners=["to"], time_limit="1s")
    async with connected(CertifiedTransport(bus.open(options), bus, settings)) as sender:
        await eventually(lambda: sender._is_resting)
        await sender.publish(numbered(0, 3))
        await asyncio.wait_for(sender.drain(), 30)
        assert sender.failed == 3
        await eventually(lambda: sender._is_resting)


async def test_earlier_copy_of_a_ledger_sends_nothing_that_passes_for_a_repeat(nats_server, tmp_path):
    bus, path = {"kind": "nats", "url": nats_server.url}, tmp_path / "ledger"

    def opened():
        return correspondent(bus, name="from", ledger=str(path), listeners=["to"])

    async with opened() as sender:
        await sender.publish(numbered(0, 5))
    copy = path.read_bytes()
    async with correspondent(bus, ["n"], name="to", request_old=True) as listener:
        async with opened() as sender:
            await sender.publish(numbered(5, 10))
            assert payloads(await receive(listener, 10)) == payloads(numbered(0, 10))
            await listener.confirm()
        path.write_bytes(copy)
        skip_used_numbers(path, now_us())
        async with opened() as sender:
            await sender.publish(numbered(10, 20))
            assert payloads(await receive(listener, 10)) == payloads(numbered(10, 20))
            await listener.confirm()
            await asyncio.wait_for(sender.drain(), 30)


async def test_second_holder_is_refused_and_a_broker_restart_loses_nothing(nats_server):
    bus = {"kind": "nats", "url": nats_server.url}
    async with AsyncExitStack() as stack:
        listener = await stack.enter_async_context(correspondent(bus, ["n"], name="to", ledger=":memory:"))
        sender = await stack.enter_async_context(correspondent(bus, listeners=["to"]))
        with pytest.raises(CertifiedError, match="'to' is in use"):
            await stack.enter_async_context(correspondent(bus, ["other"], name="to"))
        nats_server.kill()
        await eventually(lambda: sender.problem)
        await sender.publish(numbered(0, 5))
        await asyncio.to_thread(nats_server.start)
        assert payloads(await receive(listener, 5)) == payloads(numbered(0, 5))
        await asyncio.to_thread(nats_server.publish, [("n", b"plain")])
        assert ((await receive(listener, 1))[0].payload, listener.uncertified) == (b"plain", 1)


def test_ledger_that_is_locked_full_foreign_or_damaged_says_so_and_stays(tmp_path):
    path = tmp_path / "ledger"
    ledger = Ledger(path, "a", sync=True, max_bytes=100_000)
    with pytest.raises(CertifiedError, match="locked by another process"):
        Ledger(path, "a", sync=True)
    ledger.commit(ledger.sealed_state(), 1, Batch(1, 0, {"b": [1]}, [Message("s", b"precious")]))
    with pytest.raises(CertifiedError, match="is full"):
        ledger.commit(ledger.sealed_state(), 1, Batch(2, 0, {"b": [2]}, [Message("s", bytes(200_000))]))
    with pytest.raises(CertifiedError, match="is full"):
        ledger.commit(ledger.sealed_state(), 1)
    ledger.close()
    with pytest.raises(CertifiedError, match="belongs to 'a'"):
        Ledger(path, "b", sync=True)
    whole = path.read_bytes()
    for damaged in (b"", b"not a ledger" * 100, whole[:5000], whole.replace(b"precious", b"pernicio")):
        path.write_bytes(damaged)
        with pytest.raises(CertifiedError, match="is damaged"):
            Ledger(path, "a", sync=True).messages([1])
        assert path.read_bytes() == damaged


async def test_name_has_a_ledger_by_default_and_what_has_none_says_what_it_loses(nats_server, caplog):
    bus = {"kind": "nats", "url": nats_server.url}
    for name in ("from", ""):
        async with correspondent(bus, name=name, listeners=["to"]) as sender:
            await sender.publish(numbered(0, 3))
    (warning,) = (each.getMessage() for each in caplog.records if each.name.startswith("bus.certified"))
    assert (
        warning == f"{sender.name} has no ledger file, so it gives up 3 messages that to has not confirmed."
    )
    async with correspondent(bus, name="from"), correspondent(bus, ["n"], name="to") as listener:
        assert payloads(await receive(listener, 3)) == payloads(numbered(0, 3))
    named = Certification(name="from")
    assert len({with_ledger(named, each).ledger for each in (bus, bus | {"url": "nats://b"}, "local")}) == 3
