import io
import struct
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.codecs import UNBOUND, preview, search_text, to_text
from bus.codecs.sparkplug import Births
from bus.comparison.messages import ComparedMessage
from bus.comparison.rules import Rules
from bus.files import read_file, write_file
from bus.masks import MASK, Mask
from bus.message import Message
from tests.support.sparkplug import FLOAT, INT16, STRING, TEMPLATE, field, metric

NEW_YEAR, NEW_YEAR_MS = datetime(2026, 1, 1, tzinfo=UTC), 1767225600000
DATA_SET = field(2, "id") + field(2, "t") + field(3, STRING) + field(3, INT16)
ROW = field(4, field(1, field(6, "a")) + field(1, field(1, 2**32 - 18)))


def sent(kind, *metrics, device=""):
    return Message(f"spBv1.0/plant/{kind}/press{device}", b"".join(metrics))


def metrics_of(message):
    return UNBOUND.values(message)["metrics"]


VALUES = [
    (1, 2**8 - 18, -18),
    *((INT16, written, -18) for written in (2**16 - 18, 2**32 - 18, -18)),
    (3, 2**31, -(2**31)),
    (4, field(11, -18), -18),
    (5, 255, 255),
    (6, 65535, 65535),
    (7, 2**32 - 18, 2**32 - 18),
    (7, field(11, 2**32 - 18), 2**32 - 18),
    (8, field(11, 2**64 - 1), 2**64 - 1),
    (FLOAT, 0.1, 0.1),
    (10, b"\x69" + struct.pack("<d", 0.1), 0.1),
    (11, field(14, 1), True),
    *((datatype, "Zürich", "Zürich") for datatype in (STRING, 14, 15)),
    (13, field(11, NEW_YEAR_MS), NEW_YEAR),
    (INT16, field(7, 1), None),
    (16, field(17, DATA_SET + ROW), [{"id": "a", "t": -18}]),
    (17, field(16, b"\xff"), b"\xff"),
    (TEMPLATE, field(18, metric(2**32 - 18, "t", datatype=INT16)), {"t": -18}),
    (22, field(16, b"\xe9\x7b"), [-23, 123]),
    (23, field(16, struct.pack("<2h", -18, 7)), [-18, 7]),
    (23, field(16, b"odd"), b"odd"),
    (29, field(16, b"\xff" * 8), [2**64 - 1]),
    (30, field(16, struct.pack("<f", 1.23)), [1.23]),
    (32, field(16, b"\x09\0\0\0\x20\x80"), [index in (2, 8) for index in range(9)]),
    (33, field(16, b"ABC\0\0"), ["ABC", ""]),
    (34, field(16, struct.pack("<q", NEW_YEAR_MS)), [NEW_YEAR]),
]


@pytest.mark.parametrize(("datatype", "written", "value"), VALUES)
def test_value_is_read_by_its_datatype_which_only_the_birth_need_give(datatype, written, value):
    births = Births()
    birth = births.noted(sent("NBIRTH", metric(written, "m", 1, datatype)))
    by_alias, by_name = sent("NDATA", metric(written, alias=1)), sent("NCMD", metric(written, "m"))
    for message in (birth, births.noted(by_alias), births.noted(by_name)):
        assert metrics_of(message) == {"m": value}


def test_members_of_a_template_get_their_types_from_the_birth():
    births = Births()
    births.noted(sent("NBIRTH", metric(field(18, metric(0, "t", datatype=INT16)), "motor", 1, TEMPLATE)))
    data = sent("NDATA", metric(field(18, metric(2**32 - 18, "t")), alias=1))
    assert metrics_of(births.noted(data)) == {"motor": {"t": -18}}


def test_records_have_all_that_is_said_of_each_metric():
    properties = field(9, field(1, "engUnit") + field(2, field(1, STRING) + field(8, "°C")))
    own = field(3, NEW_YEAR_MS) + field(5, 1) + properties + field(10, 5)
    found = UNBOUND.values(sent("NBIRTH", field(1, NEW_YEAR_MS), metric(own, "t", 1, INT16), field(3, 0)))
    said = {"alias": 1, "timestamp": NEW_YEAR, "is_historical": True, "properties": {"engUnit": "°C"}}
    record = {"name": "t", "value": 5, "datatype": "Int16", **said}
    assert found == {"metrics": {"t": 5}, "seq": 0, "timestamp": NEW_YEAR, "records": [record]}


def test_each_message_keeps_the_names_that_were_in_force_when_it_came():
    data, of_device = sent("NDATA", metric(5, alias=1)), sent("DDATA", metric(5, alias=1), device="/pump")
    messages = [
        *(data, sent("NBIRTH", metric(0, "old", 1, INT16))),
        *(sent("DBIRTH", metric(0, "flow", 1, INT16), device="/pump"), data, of_device),
        *(sent("NBIRTH", metric(0, "new", 1, INT16)), data, of_device),
    ]
    names = [name for each in list(map(Births().noted, messages)) for name in metrics_of(each)]
    assert names == ["#1", "old", "flow", "old", "flow", "new", "new", "#1"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xml"])
def test_names_are_kept_in_a_file_without_the_birth_and_found_in_one_with_it(name):
    messages = [sent("NBIRTH", metric(0, "t", 1, INT16)), sent("NDATA", metric(2**32 - 18, alias=1))]
    for written in (messages, list(map(Births().noted, messages))[1:]):
        write_file(file := io.BytesIO(), name, written, print)
        last = list(read_file(file, name))[-1]
        assert (last.payload, metrics_of(last)) == (messages[1].payload, {"t": -18})


@pytest.mark.parametrize(
    ("subject", "format"),
    [
        ("site/spBv1.0/plant/DDATA/press/pump", "sparkplug"),
        ("$sparkplug/certificates/spBv1.0/plant/NBIRTH/press", "sparkplug"),
        ("spBv1//0.plant.NDATA.press", "sparkplug"),
        ("spBv1.0/STATE/scada", "bytes"),
    ],
)
def test_it_is_known_by_its_topic(subject, format):
    assert UNBOUND.decode(Message(subject, metric(1, alias=0))).format == format


def test_mask_hides_a_metric_and_those_whose_names_are_not_known():
    message = sent("NDATA", metric("4111", "card"), metric("4112", alias=7), metric(5, "t"))
    masked = Mask(["metrics.card"])(message)
    assert metrics_of(masked) == {"card": MASK, "#7": MASK, "t": 5}
    assert b"411" not in masked.payload


def test_comparison_names_the_metric():
    a, b = (
        ComparedMessage(sent("NDATA", metric(each, "t", datatype=INT16)), Rules(), 0) for each in (1, -18)
    )
    assert a.differences(b)[0].path == "metrics.t"


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.sampled_from(VALUES), st.integers(0, 99), st.integers(0, 255))
def test_damaged_payload_is_shown_as_something(sample, place, byte):
    payload = bytearray(metric(sample[1], "m", 1, sample[0]))
    payload[place % len(payload)] = byte
    message = Births().noted(sent("NBIRTH", bytes(payload)))
    schema = UNBOUND.schema_of(message)
    assert preview(message.payload, schema=schema).text
    assert to_text(message.payload, schema=schema)
    assert search_text(message.payload, schema)
