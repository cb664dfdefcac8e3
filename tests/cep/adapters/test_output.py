from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings

from bus.codecs import decode, encode
from bus.control import ControlFilter
from bus.errors import BusboardError
from bus.transports import KINDS
from cep.adapters import InputMapping, MappingError, OutputMapping
from cep.columns import Column, ColumnType
from tests.support.areas.rows import EVERY_TYPE, rows_of_every_type, schema_of

ROW = (
    True,
    1,
    2,
    2.5,
    "a.b",
    datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
    timedelta(seconds=2),
    b"\0\1",
    "<a/>",
)


def accept(message):
    pass


@pytest.mark.parametrize("format", ["rendezvous", "json"])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(rows=rows_of_every_type)
def test_output_reads_back(format, rows):
    messages, rejected = OutputMapping(EVERY_TYPE, format, "out").convert(rows, accept)
    mapping = InputMapping(EVERY_TYPE, {})
    assert repr(mapping.convert(messages)) == repr(rows)
    assert (rejected, mapping.misfits, mapping.unreadable) == ([], {}, 0)


def test_rendezvous_types():
    (message,), _ = OutputMapping(EVERY_TYPE, "rendezvous", subject_column="string").convert([ROW], accept)
    fields = decode(message.payload).fields
    assert message.subject == "a.b"
    assert [(field.name, field.type, field.value) for field in fields] == [
        ("boolean", "BOOL", True),
        ("integer", "I32", 1),
        ("long", "I64", 2),
        ("float", "F64", 2.5),
        ("string", "STRING", "a.b"),
        ("timestamp", "I64", 1_000_000),
        ("interval", "I64", 2_000_000),
        ("blob", "OPAQUE", b"\0\1"),
        ("xml", "XML", "<a/>"),
    ]
    for field in fields:
        field.sent = None
    assert encode(fields, "rendezvous") == message.payload


def test_json_types():
    (message,), _ = OutputMapping(EVERY_TYPE, "json", "out").convert([ROW], accept)
    assert message.payload == (
        b'{"boolean":true,"integer":1,"long":2,"float":2.5,"string":"a.b",'
        b'"timestamp":"1970-01-01T00:00:01.000000+00:00","interval":2000000,"blob":"AAE=","xml":"<a/>"}'
    )


@pytest.mark.parametrize("format", ["rendezvous", "json"])
def test_null_columns_are_left_out(format):
    (message,), _ = OutputMapping(EVERY_TYPE, format, "out").convert([(None,) * 9], accept)
    assert decode(message.payload) == (format, [])


def test_rows_that_cannot_be_sent_are_rejected_alone():
    def check(message):
        if " " in message.subject:
            raise BusboardError("a subject has no spaces")

    mapping = OutputMapping(schema_of(to="string", note="string"), "rendezvous", subject_column="to")
    messages, rejected = mapping.convert([(None, "x"), ("a b", None), ("a", "x\0"), ("b", "x")], check)
    assert [message.subject for message in messages] == ["b"]
    assert [one.example for one in rejected] == [
        "to=null, note='x'",
        "to='a b', note=null",
        "to='a', note='x\\x00'",
    ]
    assert "'to' is NULL" in rejected[0].reason
    assert rejected[1].reason == "a subject has no spaces"
    assert "column 'note' cannot be written as rendezvous (text cannot hold a NUL)" in rejected[2].reason


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "give a subject or a subject column"),
        ({"subject": "a", "subject_column": "string"}, "not both"),
        ({"subject_column": "long"}, "choose a STRING column"),
        ({"subject_column": "strng"}, "did you mean 'string'"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(MappingError, match=words):
        OutputMapping(EVERY_TYPE, "json", **options)


def test_a_row_cannot_command_the_broker_unless_its_subject_is_named():
    is_command = ControlFilter(KINDS["nats"].syntax, ["$KV.settings.>"]).is_command
    mapping = OutputMapping([Column("to", ColumnType.STRING)], "json", "", "to", is_command)
    subjects = ["orders", "_INBOX.a", "$KV.settings.a", "$JS.API.STREAM.PURGE.JOBS"]
    messages, (rejected,) = mapping.convert([(subject,) for subject in subjects], repr)
    assert [message.subject for message in messages] == subjects[:3]
    assert "name it in control_subjects" in rejected.reason
