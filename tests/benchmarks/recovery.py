"""How soon a change takes effect, and how soon another worker has a killed one's bridge."""

import time

from tests.support.waiting import wait_for

ROUNDS = 5


def _takeover_seconds(installation, bus):
    wait_for(lambda: len(installation.get("/status")["workers"]) == 2)
    holder, process = (
        installation.component("bridge", bus)["worker"],
        installation.worker_holding("bridge", bus),
    )
    began = time.monotonic()
    process.kill()
    wait_for(
        lambda: (
            (now := installation.component("bridge", bus))["worker"] != holder and now["state"] == "running"
        )
    )
    return time.monotonic() - began


def recovery(bench):
    installation, server = bench.installation, bench.nats()
    changes = []
    for number in range(ROUNDS):
        began = time.monotonic()
        installation.add_bus("nats", name="changing", url=server.url, subjects=[f"s{number}.>"])
        changes.append(time.monotonic() - began)
    bench.check(f"A changed bus is connected, slowest of {ROUNDS}", max(changes), "s", at_most=2)
    takeovers = [_takeover_seconds(installation, "changing") for _ in range(ROUNDS)]
    bench.check(f"A killed worker's bridge runs again, slowest of {ROUNDS}", max(takeovers), "s", at_most=5)
