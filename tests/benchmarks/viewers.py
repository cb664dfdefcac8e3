"""500 and 2,000 viewers with ten filters on one web process."""

import asyncio
import gc
import time

from tests.benchmarks import load
from tests.support.viewers import Viewer
from tests.support.waiting import eventually

RATE = 10_000
# Long enough for every socket's login to be checked again.
SECONDS = 40
FILTERS = 10


def _filter(number):
    """It takes the messages whose number ends in this digit, by subject, by expression or by text."""
    choices = (
        {"subject": f"bench.g{number}.>"},
        {"where": f"id MOD {FILTERS} = {number}"},
        {"text": f'"service-{number}"'},
    )
    return choices[number % len(choices)]


def _delays_ms(viewer, digit, began):
    """For each frame: the delays of its newest and its oldest message, and how many it accounts for."""
    seen = 0
    for arrival, matched in viewer.arrivals:
        if matched:
            oldest, newest = (
                1000 * (arrival - began - (FILTERS * at + digit) / RATE) for at in (seen, seen + matched - 1)
            )
            yield newest, oldest, matched
            seen += matched


def _percentile_ms(frames, share):
    """Over every message of every viewer. Within a frame they are evenly spaced."""
    total, low, high = sum(count for *_, count in frames), 0, 60_000
    while high - low > 0.5:
        limit = (low + high) / 2
        within = sum(
            count * min(max((limit - newest) / (oldest - newest + 1e-6), 0), 1)
            for newest, oldest, count in frames
        )
        low, high = (low, limit) if within >= share * total else (limit, high)
    return high


async def _measure(bench, server, bus, count, seconds):
    installation, web = bench.installation, bench.installation.child("web")
    viewers = [
        Viewer([installation.url], installation.token("viewer"), bus, **_filter(n % FILTERS))
        for n in range(count)
    ]
    tasks = [asyncio.create_task(viewer.run()) for viewer in viewers]
    await eventually(lambda: all(viewer.arrivals for viewer in viewers), 120)
    pipe = bench.spawn(load.paced, server.port, FILTERS, RATE, seconds, FILTERS)
    began, cpu_before = await asyncio.to_thread(pipe.recv), sum(web.cpu_times()[:2])
    await asyncio.to_thread(pipe.recv)
    await eventually(lambda: all(viewer.matched == RATE * seconds / FILTERS for viewer in viewers), 120)
    cores = (sum(web.cpu_times()[:2]) - cpu_before) / (time.time() - began)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    return [
        frame for n, viewer in enumerate(viewers) for frame in _delays_ms(viewer, n % FILTERS, began)
    ], cores


def crowds(bench):
    # Its pauses would count as delays.
    gc.disable()
    bench.callback(gc.enable)
    server = bench.nats()
    bus = bench.installation.add_bus("nats", url=server.url, subjects=[">"])
    _, few_cores = asyncio.run(_measure(bench, server, bus, FILTERS, 10))
    bench.show("The web process with one viewer for each filter", few_cores, "cores")
    for count in (500, 2000):
        frames, cores = asyncio.run(_measure(bench, server, bus, count, SECONDS))
        label = f"Publish to socket at {RATE:,} a second, {count:,} viewers, median"
        bench.show(label, _percentile_ms(frames, 0.5), "ms")
        bench.check("  99th percentile", _percentile_ms(frames, 0.99), "ms", at_most=250)
        bench.show("  the web process", cores, "cores")
