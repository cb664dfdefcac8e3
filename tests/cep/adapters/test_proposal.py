import msgspec
import pytest

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.message import Message
from cep.adapters import InputMapping, propose_columns
from cep.adapters.proposal import MAX_PROPOSED_COLUMNS
from cep.columns import Column


def rendezvous(**fields):
    return encode(
        [Field(name, FieldType(kind), value) for name, (kind, value) in fields.items()], "rendezvous"
    )


@pytest.mark.parametrize(
    ("payloads", "expected"),
    [
        pytest.param(
            [b'{"ms":25,"at":"2026-03-08T12:00Z","no":null,"tags":[1]}', b'{"ms":25.5,"ok":true}'],
            [
                ("ms", "float", "", "25.5"),
                ("at", "timestamp", "", "2026-03-08T12:00Z"),
                ("no", "string", "", ""),
                ("ok", "boolean", "", "true"),
            ],
            id="widening",
        ),
        pytest.param(
            [b'{"a":"2026-03-08"}', b'{"a":"2026-03-09"}', b'{"a":"soon"}'],
            [("a", "string", "", "soon")],
            id="not-always-a-time",
        ),
        pytest.param(
            [b'{"a":{"b":1},"a_b":2,"a b":3,"1st":4,"not":5,"":6}'],
            [
                ("a_b_2", "long", "a.b", "1"),
                ("a_b", "long", "", "2"),
                ("a_b_3", "long", "`a b`", "3"),
                ("field_1st", "long", "`1st`", "4"),
                ("not_", "long", "`not`", "5"),
                ("field", "long", "``", "6"),
            ],
            id="names",
        ),
        pytest.param(
            [
                rendezvous(n=("I16", 1), px=("I32", 2), at=("STRING", "2026-03-08")),
                rendezvous(px=("F64", 2.5)),
            ],
            [
                ("n", "integer", "", "1"),
                ("px", "float", "CAST(px AS FLOAT)", "2.5"),
                ("at", "string", "", "2026-03-08"),
            ],
            id="rendezvous",
        ),
        pytest.param(
            [b'<order xmlns="u" id="7"><to><city>Bern</city></to><line/><line/></order>'],
            [("id", "long", "", "7"), ("to_city", "string", "to.city", "Bern")],
            id="xml",
        ),
        pytest.param([b"21.5", b""], [("value", "float", "", "21.5")], id="one-value"),
    ],
)
def test_proposed_columns_take_their_samples(payloads, expected):
    messages = [Message("a", payload) for payload in payloads]
    proposed = propose_columns(messages)
    assert proposed == expected
    schema = tuple(Column(one.name, one.type) for one in proposed)
    mapping = InputMapping(schema, {one.name: one.source for one in proposed})
    columns = zip(*mapping.convert(messages), strict=True)
    assert [set(values) != {None} for values in columns] == [bool(one.example) for one in proposed]
    assert (mapping.misfits, mapping.unreadable) == ({}, 0)


def test_a_very_wide_message_is_cut_short():
    payload = msgspec.json.encode({f"f{number}": 1 for number in range(500)})
    assert len(propose_columns([Message("a", payload)])) == MAX_PROPOSED_COLUMNS
