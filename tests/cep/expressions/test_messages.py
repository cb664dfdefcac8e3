import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from bus import codecs
from bus.message import Message
from bus.times import parse_time
from cep.expressions import MessageExpression
from cep.expressions.language import parser

MESSAGE = Message(
    "orders.new",
    '{"id":9007199254740993,"city":"Zürich","order":{"lines":[{"qty":2}]}}'.encode(),
    parse_time("2026-03-08T06:04:05.000001Z"),
    "_INBOX.1",
    (("hop", "a"), ("Nats-Msg-Id", "7"), ("hop", "b"), ("HOP", "c"), ("a b", "d")),
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id", 9007199254740993),
        ("order.lines[0].qty * 2.5", 5.0),
        ("$subject || ' ' || $REPLY", "orders.new _INBOX.1"),
        ("$size", len(MESSAGE.payload)),
        ("$time > '2026-03-08T15:04:05+09:00'", True),
        ("$time = '2026-03-08 15:04:05.000001000000000000000 +09:00'", True),
        ("$time = TIMESTAMP '2026-03-08 15:04:05.000001+09:00'", True),
        ("$time BETWEEN '2026-03-08T06:00Z' AND '2026-03-08 06:04:05 UTC'", False),
        ("$headers.hop", "a"),
        ("$headers.hop[1]", "b"),
        ("$headers.HOP", "c"),
        ("$headers.nats-msg-id", "7"),
        ("$headers.`a b`", "d"),
        ("$headers.absent", None),
        ("CONTAINS($headers, 'hop')", True),
    ],
)
def test_value(text, expected):
    assert MessageExpression(text).evaluate(MESSAGE) == expected


@pytest.mark.parametrize(
    ("payload", "text", "expected"),
    [
        pytest.param(msgspec.msgpack.encode({"a": {"b": [1, 2]}}), "a.b[1]", 2, id="msgpack"),
        pytest.param(bytes.fromhex("000000169955eeaa054441544100080668656c6c6f00"), "DATA", "hello", id="rv"),
        pytest.param(b"<order><line>a</line></order>", "order.line[0]", "a", id="xml"),
        pytest.param(b'{"a":1,"a":2}', "a[1]", 2, id="repeated-name"),
        pytest.param(b'[{"a":1}]', "[0].a + value[0].a", 2, id="array"),
        pytest.param(b"plain words", "value LIKE 'plain%'", True, id="text"),
        pytest.param(b"\x00\x80\xc3\x28\xff", "a", None, id="bytes"),
        pytest.param(b"", "a", None, id="empty"),
        pytest.param(b'{"a":', "a", None, id="broken-json"),
    ],
)
def test_other_payloads(payload, text, expected):
    assert MessageExpression(text).evaluate(Message("a", payload)) == expected


def test_only_the_fields_that_are_read_are_decoded(monkeypatch):
    asked = []
    monkeypatch.setattr(codecs.registry, "values", lambda payload, names, schema: asked.append(names) or {})
    MessageExpression("$size > 0 AND $headers.hop = 'a'").evaluate(MESSAGE)
    MessageExpression("id > 0 AND order.lines[0].qty = id").evaluate(MESSAGE)
    assert asked == [{"id", "order"}]


def test_threads_that_begin_together_build_one_parser():
    parser._parser.cache_clear()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(parser.parse, ["a > 1"] * 4))
    assert parser._parser.cache_info().misses == 1


def test_importing_builds_no_parser():
    code = "import cep.filters, cep.expressions.language.parser as p; print(p._parser.cache_info().currsize)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0"
