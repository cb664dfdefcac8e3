import gzip

import msgspec
import pytest

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.message import Message
from cep.adapters import InputMapping, SettingError
from cep.adapters.items import MAX_ITEMS
from tests.support.areas.rows import schema_of

READINGS = {"site": "a", "readings": [{"id": 1, "v": 2}, {"id": 2, "v": 3, "site": "1.50"}]}
COLUMNS = schema_of(site="string", id="long", twice="float")


def messages(*payloads):
    return [Message("plant.a", payload) for payload in payloads]


def submessage(record):
    kinds = {int: FieldType.I32, str: FieldType.STRING}
    return Field(
        "readings", FieldType.MSG, [Field(name, kinds[type(value)], value) for name, value in record.items()]
    )


@pytest.mark.parametrize(
    "payload",
    [
        msgspec.json.encode(READINGS),
        gzip.compress(msgspec.json.encode(READINGS)),
        msgspec.msgpack.encode(READINGS),
        msgspec.json.encode(READINGS | {"readings": msgspec.json.encode(READINGS["readings"]).decode()}),
        encode([Field("site", FieldType.STRING, "a"), *map(submessage, READINGS["readings"])], "rendezvous"),
        b'<r site="a"><readings id="1" v="2"/><readings id="2"><v>3</v><site>1.50</site></readings></r>',
    ],
    ids=["json", "gzip", "msgpack", "in-a-text", "rendezvous", "xml"],
)
def test_a_name_is_looked_up_in_the_item_and_then_in_the_message(payload):
    mapping = InputMapping(COLUMNS, {"twice": "v * 2"}, each="readings")
    converted = mapping.converted(messages(b"{}", payload))
    assert (converted.rows, converted.by_row("xy"), mapping.misfits) == (
        [("a", 1, 4.0), ("1.50", 2, 6.0)],
        ["y", "y"],
        {},
    )


@pytest.mark.parametrize(
    ("each", "source", "payload", "expected"),
    [
        ("value", "n", b'[{"n":1},{"n":"2"},{}]', [1, 2, None]),
        ("value", "value", b'[1,{"n":2}]', [1, None]),
        ("a.b", "value", b'{"a":{"b":[1,null]}}', [1, None]),
        ("a", "a", b'{"a":[1,2]}', [1, 2]),
        ("a", "value[1]", b'{"a":[[0,1],[0,2]]}', [1, 2]),
        ("a", "n", b'{"n":9,"a":[{"n":null},{}]}', [None, 9]),
        ("a", "$message.n + n", b'{"n":10,"a":[{"n":1}]}', [11]),
        ("a", "n", b'{"a":{"n":1}}', [1]),
        ("r.a", "value", b'<r><a unit="C">1</a></r>', [1]),
        ("a", "value", b"<r><a>1</a></r>", [1]),
    ],
)
def test_kinds_of_array(each, source, payload, expected):
    mapping = InputMapping(schema_of(n="long"), {"n": source}, each=each)
    assert ([n for (n,) in mapping.convert(messages(payload))], mapping.misfits) == (expected, {})


def test_messages_that_give_no_row_are_counted():
    mapping = InputMapping(COLUMNS, {}, each="readings")
    without = [b'{"readings":[]}', b'{"readings":null}', b'{"readings":"x"}', b"{}", b"", b"\xff"]
    many = msgspec.json.encode({"readings": [0] * (MAX_ITEMS + 1)})
    swollen = msgspec.json.encode({"site": "x" * 100_000, "readings": [0] * 1000})
    assert mapping.convert(messages(*without, many, swollen)) == []
    assert (mapping.without_items, mapping.unreadable) == (len(without), 2)


@pytest.mark.parametrize("each", ["a + 1", "a[", "$subject"])
def test_each_must_be_a_path(each):
    with pytest.raises(SettingError) as raised:
        InputMapping(COLUMNS, {}, each=each)
    assert raised.value.setting == "each"
