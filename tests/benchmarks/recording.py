"""How fast a recording takes in a flood, beside the bridge with no recording."""

import time
from statistics import median

from tests.benchmarks import load
from tests.benchmarks.bridge import MESSAGES, bridge_rate
from tests.support.installation import unique
from tests.support.waiting import wait_for

ROUNDS = 3


def _recorded_rate(bench, server, bus, frames):
    installation, name = bench.installation, unique("flood")
    started = installation.api.post("/recordings", json={"name": name, "bus": bus, "max_count": MESSAGES})
    path = f"/recordings/{started.json()['id']}"
    wait_for(lambda: installation.get(path)["state"] == "recording")
    began = load.flood(server.port, frames, MESSAGES)
    # It asks SQL, since polling the API would itself take a core.
    wait_for(lambda: bench.sql("SELECT 1 FROM recordings_recording WHERE name = ? AND NOT is_running", name))
    return MESSAGES / (time.time() - began), installation.get(path)["gaps"]


def beside_the_bridge(bench):
    server, frames = bench.nats(), load.nats_frames(100)
    bus = bench.installation.add_bus("nats", url=server.url, subjects=[">"])
    rounds = [
        (bridge_rate(bench, server, bus, frames), *_recorded_rate(bench, server, bus, frames))
        for _ in range(ROUNDS)
    ]
    bridge, recorded, gaps = zip(*rounds, strict=True)
    bench.show("The bridge alone", median(bridge), "a second")
    bench.show("From the bus to a recording on disk", median(recorded), "a second")
    bench.check("  to the bridge", median(recorded) / median(bridge), at_least=0.8)
    bench.check("  gaps", sum(gaps), at_most=0)
