"""From publishing to the page's socket, alone and beside a client that has stopped reading."""

import socket
import time

from tests.benchmarks import load
from tests.benchmarks.harness import megabytes, percentile
from tests.support.sockets import open_socket

RATE = 10_000
SECONDS = 20


def _delays_ms(bench, server, page):
    """For every message, shown or skipped: from when it was due to the frame that accounts for it."""
    pipe = bench.spawn(load.paced, server.port, 100, RATE, SECONDS)
    began, arrivals = pipe.recv(), []
    while len(arrivals) < RATE * SECONDS:
        matched = page.data()["matched"]
        arrivals += [time.time()] * matched
    pipe.recv()
    return [1000 * (arrival - began - number / RATE) for number, arrival in enumerate(arrivals)]


def _watch(bench):
    server = bench.nats()
    bus = bench.installation.add_bus("nats", url=server.url, subjects=[">"])
    page = bench.enter_context(open_socket(bench.installation))
    page.subscribe("messages", bus=bus)
    page.data()
    return server, bus, page


def latency(bench):
    server, _, page = _watch(bench)
    delays = _delays_ms(bench, server, page)
    bench.show(f"Publish to socket at {RATE:,} a second, median", percentile(delays, 0.5), "ms")
    bench.check("  99th percentile", percentile(delays, 0.99), "ms", at_most=100)


def stalled_client(bench):
    server, bus, page = _watch(bench)
    web = bench.installation.child("web")
    alone = percentile(_delays_ms(bench, server, page), 0.99)
    before = megabytes(web)
    # The library stops reading once its queue is full, and a small buffer keeps the kernel from hiding it.
    with open_socket(bench.installation, max_queue=1, close_timeout=0) as stalled:
        stalled.socket.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.subscribe("messages", bus=bus, columns=["id", "note"])
        beside = percentile(_delays_ms(bench, server, page), 0.99)
        growth = megabytes(web) - before
    bench.check("Growth of the web process with a client that stops reading", growth, "MB", at_most=5)
    bench.show("Another viewer's 99th percentile, before", alone, "ms")
    bench.show("  and beside that client", beside, "ms")
    bench.check("  ratio", beside / alone, at_most=1.25)
