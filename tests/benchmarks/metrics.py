"""Rollups in one process, a live cube, and charts over a long history."""

import gc
import time
from statistics import median

import msgspec

from bus.message import Message
from bus.times import SECOND_US, format_time, to_datetime
from cep.adapters import InputMapping
from cep.columns import Column, ColumnType, Rows
from cep.metrics.fact_table import FactTable
from cep.metrics.from_streams import FactMapping
from cep.metrics.memory import MemoryCube
from cep.metrics.xml.reader import read_schema
from tests.benchmarks import bridge, engine, load
from tests.benchmarks.harness import megabytes
from tests.support.areas.streams import start, start_cube
from tests.support.metrics import hierarchy, measurement
from tests.support.waiting import wait_for

COLUMNS = {"service": "string", "qty": "long", "price": "float"}
# What a cube gathers between two transactions at such rates.
ROLLUP_BATCH = 20_000


def trades_xml(name="Trades"):
    return f"""<schema name="{name}">
      <attribute name="time" datatype="LONG"/><attribute name="service" datatype="STRING"/>
      <attribute name="qty" datatype="LONG"/><attribute name="price" datatype="DOUBLE"/>
      <dimension name="service"/>
      <time-dimension name="days" attribute-ref="time" unit="DAY"/>
      <time-dimension name="hours" attribute-ref="time" unit="HOUR"/>
      <time-dimension name="minutes" attribute-ref="time" unit="MINUTE"/>
      {measurement("Hits", "COUNT")}{measurement("Qty", "SUM", PARAM1="qty")}
      {measurement("Top", "MAX", PARAM1="price")}{measurement("P95", "TP95", PARAM1="price")}
      <cube name="C">{hierarchy("H", ["service", "days", "hours", "minutes"], ["Hits", "Qty", "Top", "P95"])}</cube>
    </schema>"""


def busboard_levels(batches):
    schema, columns = read_schema(trades_xml()), tuple(Column(n, ColumnType(t)) for n, t in COLUMNS.items())
    mapping, facts_of, cube = (
        InputMapping(columns, {}),
        FactMapping(schema, columns, "").facts,
        MemoryCube(schema),
    )
    facts = FactTable()
    for batch in batches:
        facts += facts_of(Rows([message.time_us for message in batch], mapping.convert(batch)))
        if len(facts) >= ROLLUP_BATCH or batch is batches[-1]:
            cube.add(facts)
            facts = FactTable()
    return list(cube.results())


def beside_bytewax(bench):
    count, size = engine.MESSAGES, engine.BATCH
    messages = [Message("calls", load.payload(n), engine.START_US + n * engine.STEP_US) for n in range(count)]
    batches = [messages[at : at + size] for at in range(0, count, size)]
    dated = [[(to_datetime(message.time_us), message.payload) for message in batch] for batch in batches]
    gc.freeze()
    bench.callback(gc.unfreeze)
    rounds = []
    for _ in range(engine.ROUNDS):
        ours, nodes = engine.timed(busboard_levels, batches)
        theirs, expected = engine.timed(engine.bytewax_minutes, dated)
        assert {
            (node["key"]["service"], node["key"]["minutes"]): tuple(node["values"].values())[:3]
            for node in nodes
            if node["level"] == "minutes"
        } == {(service, format_time(minute_us)): totals for (service, minute_us), totals in expected.items()}
        rounds.append((ours, theirs))
    ours, theirs = map(median, zip(*rounds, strict=True))
    bench.show("Bytewax: count, sum and maximum at one level", theirs, "messages/s")
    bench.show("Busboard: the same and a percentile, at four levels", ours, "messages/s")
    bench.check("  ratio", ours / theirs, at_least=4)


def live_cube(bench):
    installation, server, frames = bench.installation, bench.nats(), load.nats_frames(100, services=1000)
    bus = installation.add_bus("nats", url=server.url, subjects=[">"])
    alone = median(bridge.bridge_rate(bench, server, bus, frames) for _ in range(3))
    start(
        installation,
        streams=[{"name": "Trades", "columns": COLUMNS}],
        adapters=[{"name": "in", "direction": "input", "bus": bus, "subject": "bench.>", "stream": "Trades"}],
    )
    start_cube(installation, trades_xml(), **{"from": "Trades"})
    rates = []
    for number in range(1, 6):
        began = load.flood(server.port, frames, bridge.MESSAGES)
        ended = bench.wait_until(lambda: bench.cube_facts("Trades"), number * bridge.MESSAGES)
        rates.append(bridge.MESSAGES / (ended - began))
    bench.show("The bridge alone", alone, "a second")
    bench.show("Bridge, adapter and cube, into SQLite, with 1,000 keys", median(rates), "a second")
    bench.check("  ratio", median(rates) / alone, at_least=0.7)


def long_history(bench):
    """A hundred keys, each with a node for every minute of a week."""
    installation, minutes, first_ms = bench.installation, 7 * 1440, 28_000_800 * 60_000
    start_cube(installation, trades_xml())
    worker, memory = installation.worker_holding("cube", "Trades"), []
    for day in range(7):
        for start_minute in range(day * 1440, (day + 1) * 1440, 120):
            facts = [
                {
                    "time": first_ms + minute * 60_000,
                    "service": f"s{key}",
                    "qty": key,
                    "price": 1.0 + minute % 97,
                }
                for minute in range(start_minute, start_minute + 120)
                for key in range(100)
            ]
            posted = installation.api.post(
                "/metrics/schemas/Trades/facts", content=msgspec.json.encode(facts)
            )
            assert posted.is_success
            wait_for(lambda: bench.cube_facts("Trades") >= (start_minute + 120) * 100, 120)  # noqa: B023
        memory.append(megabytes(worker))
    week = {
        "since": format_time(first_ms * 1000),
        "until": format_time(first_ms * 1000 + minutes * 60 * SECOND_US),
    }
    times = []
    for key in range(20):
        began = time.perf_counter()
        view = installation.get(
            "/metrics/view", hierarchy="Trades/C/H", path=f'"s{key}"', measurement="P95", **week
        )
        times.append((time.perf_counter() - began) * 1000)
        assert view["total"]["Hits"] == minutes
    bench.show("Nodes at the deepest level", minutes * 100)
    bench.check(
        f"One key's week, from the level {view['chart']['level']}; the slowest of 20",
        max(times),
        "ms",
        at_most=200,
    )
    bench.show("The worker after three days of history", memory[2], "MB")
    bench.check("  after seven, to that", memory[-1] / memory[2], at_most=1.1)
