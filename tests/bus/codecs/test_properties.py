"""What holds for any bytes, checked on generated messages of each format and on damaged copies of them."""

import json
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.codecs import FORMATS, CodecError, decode, detect, encode, preview, search_text, to_text, values
from bus.comparison.changes import differences
from bus.fields import CONTAINER_TYPES, plain_value, walk
from bus.files.lines import write_line
from bus.message import Message

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text())
SAMPLES = [
    *(bytes.fromhex(vector["hex"]) for vector in VECTORS if len(vector["hex"]) < 400),
    bytes.fromhex("000000179955EEAA 027800 02 79000A 02 034100 04424300"),
    rb'{"a":[1,2.50,{"b":"\u00fc:"}],"a":null,"c":-1e5}',
    b'<?xml version="1.0" encoding="iso-8859-1"?><a b="1"><c>2</c><c/>&#252;</a>',
    bytes.fromhex("84 A161 92CA3FC00000C0 01 D7FF00000FA400000001 A161 C401FF A162 81A163D405FF"),
    bytes.fromhex("A4 6161 82F94D60F6 01 C11A6955B900 6161 41FF 6162 BF6163C48221187DFF"),
    b"{'a':[nan,.5,],b:\"\xb0\",}\0",
]
scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(-1e300, 1e300) | st.text()
documents = st.dictionaries(
    st.text(max_size=3),
    st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6),
    max_size=4,
)


@st.composite
def damaged(draw):
    payload = bytearray(draw(st.sampled_from(SAMPLES[-6:]) | st.sampled_from(SAMPLES)))
    for _ in range(draw(st.integers(0, 3))):
        payload[draw(st.integers(0, len(payload) - 1))] = draw(st.integers(0, 255))
    return bytes(payload)


def check_any_payload(payload):
    format, fields = decode(payload)
    shown = preview(payload, 40)
    assert detect(payload) == shown.format == format
    assert len(shown.text.splitlines()) <= 1
    assert len(shown.text) <= 40
    assert isinstance(to_text(payload).encode(), bytes)
    assert isinstance(search_text(payload).decode(), str)
    assert json.loads(write_line(Message("a", payload)))["format"] == format

    again = encode(fields, format)
    assert again == payload or format in ("json", "xml", "msgpack", "cbor")
    assert differences(fields, decode(again, format).fields) == []

    plain = values(payload)
    for path, field, _ in walk(fields if format != "bytes" else []):
        named = values(payload, frozenset(path[:1]))
        if field.type not in CONTAINER_TYPES:
            for found in (reduce(getitem, path, plain), reduce(getitem, path, named)):
                assert found == plain_value(field) or repr(found) == "nan"

    assert isinstance(values(payload, frozenset({"a", "v1"})), dict)
    for forced in FORMATS:
        with suppress(CodecError):
            to_text(payload, forced)
        with suppress(CodecError):
            encode(fields, forced)


@seeded
@given(damaged() | st.binary(max_size=20))
def test_any_payload_is_read_consistently(payload):
    check_any_payload(payload)


@settings(seeded, max_examples=60)
@given(documents, st.sampled_from([msgspec.json, msgspec.msgpack]))
def test_generated_documents_give_their_values_back(document, library):
    payload = library.encode(document)
    check_any_payload(payload)
    assert values(payload) == document or detect(payload) == "bytes"
    assert encode(decode(payload).fields, detect(payload)) == payload


@seeded
@given(st.text())
def test_text_is_never_msgpack(text):
    assert detect(text.encode()) != "msgpack"
