"""Fuzz targets for queries, expressions, metric schemas, rows and facts. What is accepted is also run."""

import io
import json
from contextlib import suppress
from datetime import UTC
from itertools import islice
from pathlib import Path

from bus.errors import BusboardError
from bus.message import Message
from cep.expressions import MessageExpression, value_text, vocabulary
from cep.json_rows import rows_from_json
from cep.metrics.fact_files import FactFile
from cep.metrics.memory import MemoryCube
from cep.metrics.xml.elements import xml_text
from cep.metrics.xml.reader import read_schema
from cep.metrics.xml.writer import write_schema
from cep.offline import InputFile, run_offline
from cep.offline.program import Program
from cep.row_files import Conventions
from tests.support.metrics import calls_xml, services_xml

_CALLS = read_schema(calls_xml())
_IN_UTC = Conventions(UTC)
_MESSAGE = Message(
    "a.b",
    b'{"n":7,"f":-2.5,"s":"text","big":9223372036854775807,"m":{"l":[1,"x",null]},"ok":true}',
    1_800_000_000_000_000,
    "_INBOX.1",
    (("k", "v"),),
)
_ROWS = [
    b"timestamp,service,pod,duration_us,price,ok\n2026-01-01T00:00:00Z,a,p,5,1.5,true\n"
    b'2026-01-01T00:00:01Z,"b,",p,,-2e300,false\n2026-01-01T00:00:03Z,a,,9223372036854775807,0,\n',
    b"Calls\r\n\r\ntimestamp;service;pod;duration_us\r\n31.01.2026 10:00:00;a;p;1.234,5\r\n",
    b"timestamp\tservice\tpod\tduration_us\nJan 5, 2026 3:04 PM +01:00\ta\tp\t(1,200)\n",
    b'{"timestamp":1767225600000000,"service":"a","pod":null,"duration_us":5,"more":{"a":[1]}}\n',
    b'[{"timestamp":"2026-01-01T00:00:00+02:00","service":"a","pod":"p","duration_us":5}]',
]
_QUERIES = [
    "SELECT service, COUNT(*) AS n, AVG(price) AS a FROM A KEEP 2 SECONDS GROUP BY service HAVING n > 0",
    "SELECT SUM(duration_us) AS s, STDDEV(price) AS d FROM A KEEP EVERY 1 SECOND OUTPUT EVERY 2 SECONDS",
    "SELECT MAX(price) AS m, COUNT(DISTINCT pod) AS c FROM A KEEP 2 ROWS PER service",
    "SELECT a.pod, b.price FROM A AS a KEEP LAST PER pod, B AS b KEEP 1 MINUTE WHERE a.pod = b.pod",
    "SELECT a.pod FROM A AS a, B AS b KEEP ALL WHERE a.service = b.service AND a.price < b.price",
    "SELECT a.pod FROM A AS a, B AS b MATCHING [1 SECOND: a, !b] ON a.service = b.service",
    "CREATE STREAM A SCHEMA (pod STRING, price FLOAT); INSERT INTO C SELECT * FROM A; -- c\nSELECT * FROM C",
    "SELECT CASE WHEN ok THEN timestamp + 1 DAY END AS t, CAST(price AS LONG) AS p FROM A WHERE pod LIKE 'p%'",
]
_EXPRESSIONS = [
    "n * 2 + f / 3 MOD 2 > -big OR NOT ok AND s || 'x' LIKE 't_x%' ESCAPE '\\'",
    "m.l[1] IN (1, 'x', NULL) AND n BETWEEN 1 AND 1e3 AND \"s\" IS NOT NULL",
    "CASE n WHEN 7 THEN CAST(f AS STRING) ELSE $subject END",
    "$time - INTERVAL '1' DAY < TIMESTAMP '2026-01-01 00:00:00' OR $time + 5 SECONDS > $time",
    "REGEXP_LIKE(s, '^t(e|x)+')",
]


def _ignore(remark):
    pass


def _run_query(text, rows):
    with suppress(BusboardError):
        program = Program(text)
        targets = {select.target for select in program.selects}
        inputs = [InputFile(each, "a", io.BytesIO(rows)) for each in program.streams if each not in targets]
        # A query may rightly give a row for every microsecond.
        list(islice(run_offline(text, inputs, "timestamp", None, _IN_UTC, _ignore), 3))


def ccl(data):
    _run_query(data.decode(errors="replace"), _ROWS[0])


def rows(data):
    _run_query("SELECT * FROM A", data)


def expression(data):
    with suppress(BusboardError):
        value_text(MessageExpression(data.decode(errors="replace")).evaluate(_MESSAGE))


def _expressions():
    calls = [
        f"{word.name}({arguments})"
        for word in vocabulary()
        if word.kind == "function"
        for arguments in ("f", "s, 2", "s, 'e', n")
    ]
    return [each.encode() for each in _EXPRESSIONS + calls]


def _roll_up(schema, batches):
    cube = MemoryCube(schema)
    for batch in batches:
        cube.add(batch)
    json.dumps(list(cube.results()))


def _fact_batches(schema, data):
    return FactFile(io.BytesIO(data), "a", schema, {}, Conventions(), _ignore).batches()


def schema(data):
    try:
        read = read_schema(xml_text(data, "a.xml"), "a")
    except BusboardError:
        return
    written = write_schema(read)
    assert write_schema(read_schema(written)) == written
    with suppress(BusboardError):
        _roll_up(read, _fact_batches(read, _ROWS[0]))


def facts(data):
    with suppress(BusboardError):
        _roll_up(_CALLS, _fact_batches(_CALLS, data))
    with suppress(BusboardError):
        _roll_up(_CALLS, [rows_from_json(data, _CALLS.columns)])


def _schemas():
    demo = Path(__file__).parents[2] / "portal/demo/services.xml"
    return [calls_xml().encode(), services_xml().encode(), demo.read_bytes()]


TARGETS = {
    "ccl": (ccl, lambda: [each.encode() for each in _QUERIES]),
    "expression": (expression, _expressions),
    "schema": (schema, _schemas),
    "rows": (rows, lambda: _ROWS),
    "facts": (facts, lambda: _ROWS),
}
