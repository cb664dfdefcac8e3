from cep.ccl import CreateStream, parse_program, plan_select
from cep.columns import Rows

SECOND = 1_000_000
STREAMS = """
CREATE STREAM A SCHEMA (k STRING, x FLOAT); CREATE STREAM B SCHEMA (k STRING, x FLOAT);
CREATE STREAM C SCHEMA (k STRING, x FLOAT); CREATE WINDOW Two SCHEMA (k STRING, x FLOAT) KEEP 2 ROWS;
"""


def plan(text, streams=STREAMS):
    *earlier, select = parse_program(streams + text)
    return plan_select(select, {each.name: each.shape for each in earlier if isinstance(each, CreateStream)})


def drain(engine):
    """Returns (time, *values) for each result."""
    results = []
    while engine.has_work:
        results += [(time, *row) for time, row in zip(*engine.run(), strict=True)]
    return results


def play(query, events, until, unit=SECOND, max_held=None):
    """Events are (time, stream, *values), and results (time, *values). `until` is the last watermark."""
    query = plan(query) if isinstance(query, str) else query
    engine = query.start(max_held)
    for stream in query.inputs:
        own = [event for event in events if event[1] == stream]
        rows = Rows([round(event[0] * unit) for event in own], [event[2:] for event in own])
        engine.push(stream, rows, round(until * unit))
    return [(time / unit, *values) for time, *values in drain(engine)]
