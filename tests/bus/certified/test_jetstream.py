"""A certified input on streams that remove what is acknowledged."""

import asyncio
import json
import zlib
from contextlib import aclosing

import nats
import pytest

from bus.transports import KINDS
from bus.transports.capabilities import Place
from tests.support.brokers.jetstream import JetStreamServer
from tests.support.waiting import eventually

pytestmark = [pytest.mark.parametrize("retention", ["workqueue", "interest"])]


@pytest.fixture(scope="module", params=[False, True], ids=["2.9", "current"])
def shared_server(request, tmp_path_factory):
    with JetStreamServer(tmp_path_factory.mktemp("jetstream"), current=request.param) as server:
        yield server


@pytest.fixture
async def jobs(shared_server, retention):
    shared_server.add_stream("JOBS", retention=retention)
    client = await nats.connect(shared_server.url)
    yield client.jetstream(timeout=30)
    await client.close()
    shared_server.ask("STREAM.DELETE.JOBS")


class Input:
    def __init__(self, server, **settings):
        self.server, self.settings = server, {"request_old": True, "may_consume": False} | settings
        self.numbers, self.place, self.missed = [], None, 0

    async def __aenter__(self):
        self.is_reading, self.task = False, asyncio.create_task(self.read())
        await self.until(lambda: self.is_reading)

    async def until(self, holds):
        await eventually(lambda: holds() or (self.task.done() and self.task.result()))

    async def read(self):
        stream = await KINDS["nats"].durable_delivery.stream_taking({"url": self.server.url}, "jobs.a")
        async with aclosing(stream.read("watcher", "jobs.a", self.place, **self.settings)) as batches:
            async for messages, self.place, missed in batches:
                self.numbers += [json.loads(each.payload) for each in messages]
                self.missed, self.is_reading = self.missed + missed, True

    async def __aexit__(self, *error):
        # Again and again, as a worker does: a request that is answered at that moment swallows one.
        await eventually(lambda: not self.task.cancel())


async def publish(jobs, numbers):
    for n in numbers:
        await jobs.publish("jobs.a", b"%d" % n, headers={"Nats-Msg-Id": str(n)})


async def work(worker, count):
    done = []
    while len(done) < count:
        for job in await worker.fetch(1, timeout=30):
            await job.ack_sync(timeout=30)
            done.append((int(job.data), job.metadata.num_delivered))
    return done


async def test_workers_get_every_job_and_the_input_each_once(shared_server, jobs):
    worker, reader = await jobs.pull_subscribe("jobs.>", "workers"), Input(shared_server)
    await publish(jobs, range(3))
    async with reader:
        working = asyncio.create_task(work(worker, 50))
        await publish(jobs, [*range(3, 50), 49])
        assert await working == [(n, 1) for n in range(50)]
        await reader.until(lambda: reader.place == (50, []))
    # While it is away, the workers finish two jobs of five.
    await publish(jobs, range(50, 55))
    await work(worker, 2)
    await eventually(lambda: shared_server.ask("STREAM.INFO.JOBS")["state"]["messages"] == 3)
    async with reader:
        assert (reader.numbers, reader.missed) == ([*range(50), 52, 53, 54], 2)
    state = (await jobs.stream_info("JOBS")).state
    assert (state.messages, state.consumer_count) == (3, 1)


async def test_what_was_heard_beyond_the_place_is_not_fetched_again(shared_server, jobs):
    await jobs.pull_subscribe("jobs.>", "workers")
    reader = Input(shared_server)
    for payload in b"1232":
        await jobs.publish("jobs.a", bytes([payload]))
    reader.place = Place(1, [zlib.crc32(b"jobs.a1"), zlib.crc32(b"jobs.a2")])
    async with reader:
        assert (reader.numbers, reader.missed) == ([3, 2], 0)


async def test_as_a_consumer_it_misses_nothing_and_empties_the_stream(shared_server, jobs, retention):
    reader = Input(shared_server, may_consume=True)
    async with reader:
        await publish(jobs, range(3))
        await reader.until(lambda: len(reader.numbers) == 3)
    await publish(jobs, range(3, 6))
    # An interest stream's consumer is used once it is there, as release 0.1.0 made one unasked.
    reader.settings["may_consume"] = retention == "workqueue"
    async with reader:
        await publish(jobs, [6])
        await reader.until(lambda: len(reader.numbers) >= 7)
        await eventually(lambda: shared_server.ask("STREAM.INFO.JOBS")["state"]["messages"] == 0)
    assert reader.numbers == list(range(7))
