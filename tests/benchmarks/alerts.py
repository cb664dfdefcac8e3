"""From a message on a bus to its alert on the socket, beside steady traffic."""

import json
import time
from random import Random

from tests.benchmarks import load
from tests.benchmarks.harness import percentile
from tests.benchmarks.metrics import COLUMNS, trades_xml
from tests.support.areas.alerts import start_rules
from tests.support.areas.streams import start
from tests.support.sockets import open_socket

RATE, RULES, KEYS, ALERTS, SECONDS = 10_000, 100, 1000, 100, 50


def message_to_alert(bench):
    installation, server, random = bench.installation, bench.nats(), Random(1)
    bus = installation.add_bus("nats", url=server.url, subjects=[">"])
    start(
        installation,
        streams=[{"name": "Trades", "columns": COLUMNS}],
        adapters=[{"name": "in", "direction": "input", "bus": bus, "subject": "bench.>", "stream": "Trades"}],
    )
    rules = [
        {
            "name": f"r{n}",
            "hierarchy": "Trades/C/H",
            "evaluate": "live",
            "set": f"Top > {1000 + n} AND Top < {1001 + n}",
        }
        for n in range(RULES)
    ]
    start_rules(installation, *rules, metrics=[{"schema": trades_xml(), "from": "Trades"}])
    pipe = bench.spawn(load.paced, server.port, 100, RATE, SECONDS, KEYS)
    began, delays = pipe.recv(), []
    with open_socket(installation) as page:
        page.subscribe("alerts", limit=20)
        while len(delays) < ALERTS and time.time() < began + SECONDS - 1:
            time.sleep(random.uniform(0, 0.1))  # or each would meet the same phase of the cube's cycle
            key = {"service": f"service-{len(delays)}"}
            sent = time.perf_counter()
            server.publish(
                [("bench.spike", json.dumps(key | {"qty": 1, "price": 1000.5 + len(delays)}).encode())]
            )
            page.data(lambda data: any(each["key"] == key for each in data["items"]))  # noqa: B023
            delays.append((time.perf_counter() - sent) * 1000)
    bench.show(
        f"Facts counted, of {RATE:,} a second over {KEYS:,} keys",
        bench.cube_facts("Trades") / (time.time() - began),
        "a second",
    )
    bench.show(
        f"Message to socket, for {len(delays)} alerts from {RULES} live rules: median",
        percentile(delays, 0.5),
        "ms",
    )
    bench.check("  99th percentile", percentile(delays, 0.99), "ms", at_most=1000)
