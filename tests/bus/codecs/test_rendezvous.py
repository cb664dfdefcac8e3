import json
import math
import zlib
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bus.codecs import CodecError, decode, detect, encode, preview, search_text, to_text, values
from bus.fields import Field, UserValue, field_text
from bus.fields import FieldType as T
from bus.limits import MAX_MESSAGE_BYTES, MAX_NESTING

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text())
SHARED = Path(__file__).parents[4] / "shared" / "rendezvous"


def message(body):
    body = bytes.fromhex(body) if isinstance(body, str) else body
    return (len(body) + 8).to_bytes(4) + bytes.fromhex("9955EEAA") + body


def long_field(code, data):
    return b"\x02x\0" + bytes([code, 0x7A]) + (len(data) + 4).to_bytes(4) + data


def xml_field(document, announced=None):
    return long_field(
        47, b"\x7a" + ((announced or len(document)) + 4).to_bytes(4) + zlib.compress(document, 1)
    )


def to_fields(listed):
    return [Field(name, T(kind), to_value(kind, value), field_id) for name, field_id, kind, value in listed]


def to_value(kind, value):
    match kind:
        case "MSG":
            return to_fields(value)
        case "MSGARRAY":
            return [to_fields(item) for item in value]
        case "OPAQUE":
            return bytes.fromhex(value)
        case "DATETIME":
            return value["sec"] * 1_000_000 + value["usec"]
    return bytes.fromhex(value["hex"]).decode("latin-1") if isinstance(value, dict) else value


def check_both_ways(entry):
    payload, expected = bytes.fromhex(entry["hex"]), to_fields(entry["fields"])
    assert detect(payload) == "rendezvous"
    assert decode(payload) == ("rendezvous", expected)
    assert encode(decode(payload).fields, "rendezvous") == payload
    afresh = encode(expected, "rendezvous")
    assert decode(afresh).fields == expected
    # Another zlib may compress XML differently.
    assert afresh == payload or any(field.type is T.XML for field in expected)


def shared_json(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not part of the project, and ../shared/rendezvous does not have it")
    return json.loads((SHARED / name).read_text())


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_vector_decodes_and_encodes(vector):
    check_both_ways(vector)


def test_genuine_recording_decodes_and_encodes():
    entries = shared_json("recording/decoded.json")
    assert len(entries) == 5
    for entry in entries:
        check_both_ways(entry)


def test_daemon_envelopes_decode_and_encode():
    steps = [
        step for connection in shared_json("handshake.json")["connections"] for step in connection["steps"]
    ]
    envelopes = [step for step in steps if step.get("fields")]
    assert envelopes
    for envelope in envelopes:
        check_both_ways(envelope)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param("027800 02 79000A 02 034100 04424300", Field("x", T.SUBJECT, "A.BC"), id="subject"),
        pytest.param("027800 20 02 0102", Field("x", T.ENCRYPTED, b"\1\2"), id="encrypted"),
        pytest.param("027800 C8 02 0102", Field("x", T.USER, UserValue(200, b"\1\2")), id="user-type"),
        pytest.param("027800 05 00", Field("x", T.USER, UserValue(5, b"")), id="unknown-type"),
        pytest.param("027800 08 03 5AFC00", Field("x", T.STRING, "Zü"), id="latin-1-string"),
        pytest.param("02FC00 09 01 01", Field("ü", T.BOOL, True), id="latin-1-name"),
        pytest.param("027800 08 02 6869", Field("x", T.STRING, "hi"), id="string-without-nul"),
        pytest.param("027800 08 00", Field("x", T.STRING, ""), id="string-of-no-bytes"),
        pytest.param("027800 08 03 680021", Field("x", T.STRING, "h"), id="stray-byte-after-nul"),
        pytest.param("027800 09 04 00000200", Field("x", T.BOOL, True), id="wide-bool"),
        pytest.param("027800 0B 790003 FF", Field("x", T.I8, -1), id="medium-size-form"),
        pytest.param("027800 07 7A00000005 FF", Field("x", T.OPAQUE, b"\xff"), id="long-size-form"),
        pytest.param("027800 07 C8" + "00" * 200, Field("x", T.OPAQUE, bytes(200)), id="short-size-of-200"),
        pytest.param("0478000000 0B 01 01", Field("x", T.I8, 1), id="id-of-zero"),
        pytest.param("027800 03 08 FFFFFFFF FF 000000", Field("x", T.DATETIME, -1_000_000), id="before-1970"),
    ],
)
def test_unusual_field_comes_back_byte_for_byte(body, expected):
    payload = message(body)
    assert decode(payload).fields == [expected]
    assert encode(decode(payload).fields, "rendezvous") == payload
    assert values(payload, frozenset({expected.name})).keys() == {expected.name}


@pytest.mark.parametrize("body", ["0D 04 7F800001", "0D 08 FFF0000000000BAD", "2C 04 7FA00001"])
def test_nan_keeps_its_bits(body):
    payload = message("027800" + body)
    (field,) = decode(payload).fields
    assert math.isnan(field.value[0] if field.type is T.F32ARRAY else field.value)
    assert encode([field], "rendezvous") == payload


def test_an_edit_changes_only_what_was_edited():
    fields = decode(message("02FC00 08 03 5AFC00  027800 08 02 6869")).fields
    fields[0].value = "a"
    fields[1].name = "y"
    assert encode(fields, "rendezvous") == message("02FC00 08 02 6100  027900 08 02 6869")


def test_time_beyond_the_calendar_is_shown_and_is_null_to_filters():
    payload = message("027800 03 08 00000000 7F 000000")
    assert field_text(decode(payload).fields[0]) == f"{0x7F << 32}000000 µs from 1970"
    assert values(payload) == {"x": None}


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (message("027800 0B 01 01")[:-1], "offset 0: the message announces 14 bytes, but has 13"),
        (message("027800 0B 04 01"), "offset 8: the field does not fit"),
        (message("027800 07 790001"), "offset 8: the field does not fit"),
        (message("027800 0B 03 010203"), "offset 13: a value of type 11 cannot have 3 bytes"),
        (message("027800 26 03 010203"), "cannot have 3 bytes"),
        (message("027878 0B 01 01"), "not closed by NUL"),
        (message("027800 01 7A00000008 00000000"), "offset 17: a message has the bytes 99 55 EE AA"),
        (message("027800 30 06 FFFFFFFF 6100"), "number of strings"),
        (message("027800 31 04 FFFFFFFF"), "number of messages"),
        (message("027800 31 08 00000001 00000000"), "99 55 EE AA"),
        (message("027800 02 04 02 034100"), "number of elements"),
        (message("027800 2F 03 05 0102"), "cannot be inflated"),
        (message(xml_field(bytes(50_000))[:-1] + b"?"), "incorrect data check"),
        (message(xml_field(bytes(100), announced=10)), "does not inflate to the 10 bytes"),
        (message(xml_field(b"<a/>", announced=MAX_MESSAGE_BYTES + 1)), "past the limit of 64 MiB"),
    ],
)
def test_damaged_message_is_bytes_and_forcing_it_says_why(payload, reason):
    assert detect(payload) == decode(payload).format == preview(payload).format == "bytes"
    assert values(payload) == {}
    with pytest.raises(CodecError, match=reason):
        decode(payload, "rendezvous")


def test_the_inflating_limit_is_for_the_whole_message(monkeypatch):
    monkeypatch.setattr("bus.codecs.rendezvous.MAX_MESSAGE_BYTES", 1000)
    assert len(decode(message(xml_field(bytes(500)) * 2), "rendezvous").fields) == 2
    with pytest.raises(CodecError, match="past the limit of 1000 bytes"):
        decode(message(xml_field(bytes(500)) * 3), "rendezvous")


def test_nesting_is_limited_both_ways():
    fields = []
    for _ in range(MAX_NESTING - 1):
        fields = [Field("x", T.MSG, fields)]
    payload = encode(fields, "rendezvous")
    assert decode(payload).fields == fields
    with pytest.raises(CodecError, match="nested more than 64"):
        decode(message(long_field(1, payload[4:])), "rendezvous")
    with pytest.raises(CodecError, match="nested more than 64"):
        encode([Field("x", T.MSG, fields)], "rendezvous")


@pytest.mark.parametrize(
    "field",
    [
        Field("x", T.I8, 128),
        Field("x", T.U64, -1),
        Field("x", T.F32, 1e39),
        Field("x", T.STRING, "a\0b"),
        Field("x", T.OPAQUE, 5),
        Field("x", T.IPADDR32, "1.2.3"),
        Field("x", T.NULL, None),
        Field("x", T.BIGINT, 2**64),
        Field("x", T.USER, UserValue(8, b"")),
        Field("x", T.LIST, [Field(None, T.I64, 1), Field(None, T.STRING, "a")]),
        Field("x", T.I8, 1, id=65536),
        Field("x" * 255, T.I8, 1),
    ],
)
def test_field_that_does_not_fit_is_refused_by_name(field):
    with pytest.raises(CodecError, match=r"field 'x+'.*cannot be written"):
        encode([field], "rendezvous")


def test_json_lists_become_typed_arrays():
    fields = decode(b'{"i":[1,2],"f":[1,2.5],"s":["a"],"m":[{"k":1}]}').fields
    converted = decode(encode(fields, "rendezvous")).fields
    assert [field.type for field in converted] == [T.I64ARRAY, T.F64ARRAY, T.STRINGARRAY, T.MSGARRAY]


ORDER = encode(
    [
        Field("qty", T.U64, 2**64 - 1, id=3),
        Field("note", T.STRING, 'say "hi"\n'),
        Field("leg", T.MSG, [Field("qty", T.F32, 1.5), Field("tags", T.STRINGARRAY, ["a"])]),
        Field("at", T.DATETIME, 1),
        Field("hop", T.IPADDR32, "10.0.0.1"),
        Field("hop", T.IPPORT16, 7500),
        Field("flag", T.OPAQUE, b"OK\0"),
        Field(None, T.OPAQUE, b"\xff\0"),
    ],
    "rendezvous",
)


def test_values_are_plain():
    assert values(ORDER) == {
        "qty": 2**64 - 1,
        "note": 'say "hi"\n',
        "leg": {"qty": 1.5, "tags": ["a"]},
        "at": datetime(1970, 1, 1, microsecond=1, tzinfo=UTC),
        "hop": ["10.0.0.1", 7500],
        "flag": b"OK\0",
        "value": b"\xff\0",
    }


def test_named_values_skip_other_fields_and_nested_namesakes():
    assert values(ORDER, frozenset({"qty", "hop", "tags", "ty"})) == {
        "qty": 2**64 - 1,
        "hop": ["10.0.0.1", 7500],
    }


def test_text_forms():
    assert preview(ORDER).text == (
        '{qty=18446744073709551615 note="say "hi"\\n" leg={qty=1.5 tags=["a"]} '
        'at=1970-01-01T00:00:00.000001+00:00 hop=10.0.0.1 hop=7500 flag=<"OK\\x00"> <FF 00>}'
    )
    assert b'say "hi"\n' in search_text(ORDER)
    assert to_text(ORDER).splitlines() == [
        "{",
        "  qty=18446744073709551615 (U64, id 3)",
        '  note="say \\"hi\\"\\n"',
        "  leg={",
        "    qty=1.5 (F32)",
        '    tags=["a"] (STRINGARRAY)',
        "  }",
        "  at=1970-01-01T00:00:00.000001+00:00 (DATETIME)",
        "  hop=10.0.0.1 (IPADDR32)",
        "  hop=7500 (IPPORT16)",
        '  flag=<"OK\\x00"> (OPAQUE)',
        "  <FF 00> (OPAQUE)",
        "}",
    ]


def test_text_form_shows_bytes_that_the_value_leaves_out():
    assert 'x="h" (sent as 68 00 21)' in to_text(message("027800 08 03 680021"))
