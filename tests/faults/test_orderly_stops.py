"""Senders on NATS while they are edited, and their workers are stopped in good order."""

import asyncio
import json

import pytest

from bus.codecs import decode
from bus.transports import KINDS
from tests.support.areas.recordings import in_state, numbered, record
from tests.support.areas.recordings import post as create
from tests.support.areas.streams import post, start, wait_for_state
from tests.support.brokers.watcher import watching
from tests.support.waiting import eventually, wait_for

COUNT = 12_000


@pytest.mark.drill
async def test_adapters_replays_and_publishers_send_each_message_once(fragile, nats_server):
    own, settings = fragile, {"kind": "nats", "url": nats_server.url}

    def begin():
        source, bus = own.add_bus(), own.add_bus(**settings, subjects=["unused"])
        recording = record(own, source, max_count=COUNT)
        for first in range(0, COUNT, 1000):
            own.publish(source, *numbered(first, first + 1000))
        in_state(own, recording, "ended")
        plain = {"name": "plain", "direction": "output", "bus": bus, "stream": "Sent", "subject": "plain"}
        certified = plain | {
            "name": "sure",
            "subject": "sure",
            "certified": {"name": "sure", "ledger": "sure"},
        }
        start(own, streams=[{"name": "Sent", "columns": {"n": "long"}}], adapters=[plain, certified])
        message = {"subject": "program", "text": '{"n": ${counter}}'}
        program = {"name": "p", "kind": "publisher", "bus": bus, "iterations": COUNT, "rate": 300}
        own.apply(programs=[program | {"messages": [message]}])
        create(own, "/replays", recording=recording["id"], bus=bus, speed=0.2)
        return [plain, certified]

    def disturb(adapters):
        for number, first in enumerate(range(0, COUNT, 1000)):
            if number % 2:
                own.apply(
                    adapters=[each | {"format": ("json", "rendezvous")[number // 2 % 2]} for each in adapters]
                )
            if number % 4 == 3:
                wait_for(lambda: len(own.poll("/status").get("workers", ())) == 2)
                wait_for_state(own, "adapter", "plain", "running")
                (leaving := own.worker(own.get("/status")["workers"][number // 4 % 2]["name"])).terminate()
            for start_at in range(first, first + 1000, 200):
                post(own, "Sent", [{"n": n} for n in range(start_at, start_at + 200)])
            if number % 4 == 3:
                leaving.wait(30)

    subjects = ["plain", "sure", "program", "n.*"]
    async with watching(KINDS["nats"], nats_server.url, chosen=subjects) as watcher:
        await asyncio.to_thread(disturb, await asyncio.to_thread(begin))
        await eventually(lambda: len(watcher.messages) >= 4 * COUNT, 120)

    def numbers(prefix):
        payloads = [each.payload for each in watcher.messages if each.subject.startswith(prefix)]
        return [
            json.loads(each)["n"] if each[:1] == b"{" else decode(each, "rendezvous").fields[0].value
            for each in payloads
        ]

    assert [numbers(each) for each in ("plain", "sure", "n.")] == [list(range(COUNT))] * 3
    assert numbers("program") == list(range(1, COUNT + 1))
