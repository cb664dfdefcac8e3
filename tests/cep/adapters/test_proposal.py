import msgspec
import pytest

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.message import Message
from bus.subjects import DOTTED
from bus.times import parse_time
from bus.transports.mqtt.topics import MQTT_SYNTAX
from cep.adapters import InputMapping, propose_mapping
from cep.adapters.proposal.mappings import MAX_PROPOSED_COLUMNS
from cep.columns import Column
from tests.support.sparkplug import INT16, metric

ARRIVAL_US = parse_time("2026-07-01T12:00:03Z")


def propose(*payloads, **options):
    return propose_mapping(
        [Message("a", payload, ARRIVAL_US) for payload in payloads], DOTTED, "a", **options
    )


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
                ("at", "timestamp", "CAST(at AS TIMESTAMP)", "2026-03-08"),
            ],
            id="rendezvous",
        ),
        pytest.param(
            [b'<order xmlns="u" id="7"><to><city>Bern</city></to><line/><line/></order>'],
            [("id", "long", "", "7"), ("to_city", "string", "to.city", "Bern")],
            id="xml",
        ),
        pytest.param([b"21.5", b""], [("value", "float", "", "21.5")], id="one-value"),
        pytest.param(
            ['{"größe":1,"温度":2,"तापमान":3}'.encode()],
            [("größe", "long", "", "1"), ("温度", "long", "", "2"), ("तापमान", "long", "", "3")],
            id="other-scripts",
        ),
        pytest.param(
            [rb'{"body":"{\"qty\":5}","data":"eyJweCI6MS41fQ=="}'],
            [("body_qty", "long", "body.qty", "5"), ("data_px", "float", "data.px", "1.5")],
            id="inside-texts",
        ),
        pytest.param([bytes.fromhex("A16174F94D60")], [("t", "float", "", "21.5")], id="cbor"),
        pytest.param(
            [b'{"a":7}', b'{"a":8}', b'{"a":"007"}'],
            [("a", "string", "CAST(a AS STRING)", "007")],
            id="codes",
        ),
        pytest.param(
            [b'{"id":9,"site":"a","r":[{"id":1,"v":2},{"id":2,"v":3.5}]}'],
            [
                ("message_id", "long", "$message.id", "9"),
                ("site", "string", "", "a"),
                ("id", "long", "", "1"),
                ("v", "float", "", "3.5"),
            ],
            id="items",
        ),
        pytest.param(
            [b"[[1782907200,2.5]]"],
            [("value_0", "timestamp", "value[0]", "1782907200"), ("value_1", "float", "value[1]", "2.5")],
            id="pairs",
        ),
        pytest.param(
            [b'<o><l n="1"/><l n="2"/></o>', b'<o><l n="2.5"/></o>'],
            [("n", "float", "", "2.5")],
            id="xml-items",
        ),
    ],
)
def test_proposed_columns_take_their_samples(payloads, expected):
    messages = [Message("a", payload) for payload in payloads]
    proposed, each, *_ = propose(*payloads)
    assert proposed == expected
    schema = tuple(Column(one.name, one.type) for one in proposed)
    mapping = InputMapping(schema, {one.name: one.source for one in proposed}, each=each)
    columns = zip(*mapping.convert(messages), strict=True)
    assert [set(values) != {None} for values in columns] == [bool(one.example) for one in proposed]
    assert (mapping.misfits, mapping.unreadable) == ({}, 0)


def test_a_very_wide_message_is_cut_short():
    payload = msgspec.json.encode({f"f{number}": 1 for number in range(500)})
    proposed = propose(payload)
    assert (len(proposed.columns), proposed.left_out[-1].reason) == (MAX_PROPOSED_COLUMNS, "380 more fields")


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("at", [1767225600000], "timestamp"),
        ("createdAt", ["946684800", 0], "timestamp"),
        ("zeit", [1782907200.5], "timestamp"),
        ("order_id", [1782907200], "long"),
        ("energy_total", [1782907200], "long"),
        ("wait_time_ns", [1782907200], "long"),
        ("article", [4006381333931], "long"),
        ("time", [25], "long"),
        ("value", ["301.5", "300", 7, "unavailable"], "float"),
        ("value", ["9007199254740993"], "long"),
        *[
            ("value", ["12", text], "string")
            for text in ("007", "+4930", "12E4", "9" * 20, "0." + "1" * 20, "A7")
        ],
        ("sensorId", ["12"], "string"),
    ],
)
def test_a_type_follows_from_values_and_name(name, values, expected):
    (column,) = propose(*(msgspec.json.encode({name: value}) for value in values)).columns
    assert column.type == expected


@pytest.mark.parametrize(
    ("times", "own_zone", "expected"),
    [
        ({"at": "14:00:00"}, "Europe/Berlin", "Europe/Berlin"),
        ({"at": "14:02:00"}, "America/Chicago", "+02:00"),
        ({"at": "09:30:00"}, "nowhere", "-02:30"),
        ({"at": "14:00:00+02:00"}, "", ""),
        ({"at": "14:20:00"}, "", ""),
        ({"due": "14:00:00", "at": "12:00:00"}, "", ""),
    ],
)
def test_times_a_zone_away_from_their_arrival_give_that_zone(times, own_zone, expected):
    payload = msgspec.json.encode({name: f"2026-07-01T{clock}" for name, clock in times.items()})
    assert propose(payload, own_zone=own_zone).time_zone == expected


def test_parts_of_the_subject_that_vary_become_columns():
    messages = [Message(f"home/{room}/temp", b"21.5") for room in ("kitchen", "hall")]
    columns = propose_mapping(messages, MQTT_SYNTAX, "home/#").columns
    mapping = InputMapping(
        tuple(Column(*one[:2]) for one in columns), {one.name: one.source for one in columns}
    )
    assert mapping.convert(messages) == [("kitchen", 21.5), ("hall", 21.5)]


@pytest.mark.parametrize(("each", "chosen", "left_out"), [(None, "r", ["tags"]), ("", "", ["tags", "r"])])
def test_arrays_that_are_left_out_are_named(each, chosen, left_out):
    proposed = propose(b'{"tags":[1,2],"r":[{"v":1}]}', each=each)
    assert (proposed.each, proposed.arrays) == (chosen, ["tags", "r"])
    assert [one.field for one in proposed.left_out] == left_out


def test_sparkplug_gives_a_column_for_each_metric():
    payload = metric(-18, "Inlet/Temp", datatype=INT16) + metric(1.5, "Flow")
    messages = [Message("spBv1.0/plant/NDATA/pump", payload)]
    proposed = propose_mapping(messages, MQTT_SYNTAX, "spBv1.0/#")
    schema, sources = (
        tuple(Column(*one[:2]) for one in proposed.columns),
        {one.name: one.source for one in proposed.columns},
    )
    assert ([one.name for one in schema], proposed.each) == (["metrics_Inlet_Temp", "metrics_Flow"], "")
    assert InputMapping(schema, sources).convert(messages) == [(-18, 1.5)]
