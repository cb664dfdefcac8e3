"""A publisher and a simulator in a worker, beside bare nats-py programs that do the same."""

import asyncio
import json
import time
from statistics import median

import nats

from tests.benchmarks import load
from tests.support.installation import unique
from tests.support.waiting import wait_for

MESSAGES, REQUESTS, ROUNDS = 500_000, 200_000, 3
RATE, PACED_SECONDS = 20_000, 10


def _span(client, count):
    """Seconds from the first message to the last, on a bare socket that costs next to nothing."""
    seen, began, tail = 0, None, b""
    while seen < count:
        data = tail + client.recv(1 << 20)
        if b"PING\r\n" in data:
            client.sendall(b"PONG\r\n")
        seen, tail = seen + data.count(b"MSG "), data[-3:]
        began = began or (seen and time.perf_counter())
    return time.perf_counter() - began


def count_on(pipe, port, subject, count):
    with load.nats_socket(port) as client:
        client.sendall(f"SUB {subject} 1\r\nPING\r\n".encode())
        while b"PONG" not in client.recv(4096):
            pass
        pipe.send("ready")
        pipe.send((count - 1) / _span(client, count))


def _rate(bench, server, subject, count, cause):
    pipe = bench.spawn(count_on, server.port, subject, count)
    pipe.recv()
    cause()
    return pipe.recv()


def publish_bare(pipe, url):
    async def run():
        desk = "equity"
        async with await nats.connect(url) as client:
            for number in range(1, MESSAGES + 1):
                await client.publish("load", f'{{"id": {number}, "desk": "{desk}", "qty": 500}}'.encode())
            await client.flush()

    asyncio.run(run())


def respond_bare(pipe, url):
    async def run():
        async def answer(message):
            request = json.loads(message.data)
            await message.respond(json.dumps({"id": request["id"], "total": request["qty"] * 2.5}).encode())

        async with await nats.connect(url) as client:
            await client.subscribe("bare", cb=answer, pending_msgs_limit=0, pending_bytes_limit=0)
            await client.flush()
            pipe.send("ready")
            await asyncio.sleep(300)

    asyncio.run(run())


def publisher(bench):
    installation, server = bench.installation, bench.nats()
    bus = installation.add_bus("nats", url=server.url, subjects=["nothing"])
    message = {"subject": "load", "text": '{"id": ${counter}, "desk": "${desk}", "qty": 500}'}
    program = {"kind": "publisher", "bus": bus, "variables": {"desk": "equity"}, "messages": [message]}

    def ours(count, **settings):
        settings |= program | {"name": unique("load"), "iterations": count}
        return _rate(bench, server, "load", count, lambda: installation.apply(programs=[settings]))

    rounds = [
        (
            _rate(bench, server, "load", MESSAGES, lambda: bench.spawn(publish_bare, server.url)),
            ours(MESSAGES),
        )
        for _ in range(ROUNDS)
    ]
    bare, own = map(median, zip(*rounds, strict=True))
    bench.show("A bare nats-py loop", bare, "a second")
    bench.show("A publisher with two markers", own, "a second")
    bench.check("  to the loop", own / bare, at_least=0.5)
    bench.check(
        f"  off a target of {RATE:,} a second",
        abs(ours(RATE * PACED_SECONDS, rate=RATE) / RATE - 1) * 100,
        "%",
        at_most=2,
    )


def simulator(bench):
    installation, server = bench.installation, bench.nats()
    bus = installation.add_bus("nats", url=server.url, subjects=["nothing"])
    response = {"when": "qty > 0", "reply": True, "fields": {"id": "id", "total": "qty * 2.5"}}
    installation.apply(
        programs=[
            {"name": "pricer", "kind": "simulator", "bus": bus, "subject": "ours", "responses": [response]}
        ]
    )
    wait_for(lambda: installation.component("program", "pricer").get("state") == "running")
    bench.spawn(respond_bare, server.url).recv()

    def rate(subject):
        payloads = [b'{"id": %d, "symbol": "ACME", "qty": 500}' % number for number in range(1000)]
        frames = [b"PUB %s answers %d\r\n%s\r\n" % (subject, len(each), each) for each in payloads]
        return _rate(bench, server, "answers", REQUESTS, lambda: load.flood(server.port, frames, REQUESTS))

    bare, own = map(median, zip(*[(rate(b"bare"), rate(b"ours")) for _ in range(ROUNDS)], strict=True))
    bench.show("A bare nats-py responder", bare, "a second")
    bench.show("A simulator with a condition and two mappings", own, "a second")
    bench.check("  to the responder", own / bare, at_least=0.5)
