"""From one bus, through an input adapter, a query and an output adapter, onto another bus."""

from statistics import median

from tests.benchmarks import load
from tests.benchmarks.bridge import bridge_rate, only_count
from tests.support.areas.streams import start

MESSAGES = 200_000
ROUNDS = 3
COLUMNS = {"id": "long", "service": "string", "price": "float", "qty": "integer"}
CCL = """INSERT INTO Totals SELECT service, COUNT(*) AS n, SUM(qty) AS qty, MAX(price) AS top
FROM Trades KEEP EVERY 1 MINUTE GROUP BY service"""


def bus_to_bus(bench):
    installation, source, target, frames = (
        bench.installation,
        bench.nats(),
        bench.nats(),
        load.nats_frames(100),
    )
    bus = installation.add_bus("nats", url=source.url, subjects=[">"])
    bridge = median(bridge_rate(bench, source, bus, frames) for _ in range(ROUNDS))
    start(
        installation,
        buses=[{"name": "target", "kind": "nats", "url": target.url, "subjects": [], "writable": True}],
        streams=[{"name": "Trades", "columns": COLUMNS}],
        queries=[{"name": "totals", "ccl": CCL}],
        adapters=[
            {"name": "in", "direction": "input", "bus": bus, "subject": "bench.>", "stream": "Trades"},
            {
                "name": "out",
                "direction": "output",
                "bus": "target",
                "subject_column": "service",
                "stream": "Totals",
            },
        ],
    )

    def rate():
        pipe = bench.spawn(only_count, target.url, MESSAGES)
        pipe.recv()
        began = load.flood(source.port, frames, MESSAGES)
        return MESSAGES / (pipe.recv() - began)

    whole = median(rate() for _ in range(ROUNDS))
    bench.show("The bridge alone", bridge, "a second")
    bench.show("Bus to bus, with a running total going out for every message", whole, "a second")
    bench.show("  ratio", whole / bridge)
