"""Whatever a device sends, every part of Busboard reads it alike."""

import base64
import gzip
import io
import json

import cbor2
import msgspec
import pytest

from bus.codecs import UNBOUND, encode
from bus.codecs.sparkplug import Births
from bus.errors import BusboardError
from bus.fields import Field, FieldType
from bus.files import read_file
from bus.files.lines import write_line
from bus.log import Position
from bus.masks import MASK, Mask
from bus.message import Message
from bus.subjects import DOTTED
from cep.adapters import InputMapping
from cep.columns import Column, ColumnType
from cep.expressions import MessageExpression
from cep.filters import FilterSpec, MessageFilter
from portal.traffic.messages.details import message_detail
from portal.traffic.messages.rows import Logged, message_row
from portal.workbench.drafts import Edit, FieldDraft, Payload, draft_of
from portal.workbench.edits import apply_edit
from portal.workbench.payloads import view_of
from tests.support.sparkplug import INT16, STRING, metric

CARD = "4111-1111"
RECORD = {"a": 95, "card": CARD}
TEXT = json.dumps(RECORD)


def beside(other):
    return b'{"card":"4111-1111",' + other + b',"a":95}'


def inside(body):
    return json.dumps({"body": base64.b64encode(body).decode() if isinstance(body, bytes) else body}).encode()


def sparkplug():
    births, topic = Births(), "spBv1.0/plant/{}/press"
    births.noted(Message(topic.format("NBIRTH"), metric(0, "a", 1, INT16) + metric("", "card", 2, STRING)))
    return births.noted(Message(topic.format("NDATA"), metric(95, alias=1) + metric(CARD, alias=2)))


NOT_NUMBERS = [
    b"nan",
    b"NaN",
    b"-nan",
    b"nan(ind)",
    b"inf",
    b"-inf",
    b"Infinity",
    b"-Infinity",
    b"ovf",
    b"1.#INF00",
]
ODDITIES = [
    *(b'"b":' + word for word in (*NOT_NUMBERS, b"", b"+5", b".5", b"5.", b"007", b"None", b"True", b"OFF")),
    *(b'"b":"21\xb0C"', b'"\xb0":1', b'"b":"one\r\ntwo\0"', rb'"b":"C:\data\ud83d"', b'"b":[1,,nan,]'),
    *(b"b:'it'", b'/* why */"b":1', b'"b":1,'),
]
NEARLY_JSON = [
    *map(beside, ODDITIES),
    *(TEXT.encode() + end for end in (b"\0", b"\r\n\0\0\0", b"\xff\xff", b"\x1a", b'\0"card":"4111-1111"}')),
    *(TEXT.encode(each) for each in ("utf-8-sig", "utf-16")),
    TEXT[:-1].encode() + b",}",
    beside(b'"b":nan,"pad":"' + b"x" * 5000 + b'"') + b"\0",
]
# The payload or message, its format, and the path before `a` and `card`.
CASES = [
    (TEXT.encode(), "json", ""),
    *((payload, "json", "") for payload in NEARLY_JSON),
    (gzip.compress(beside(b'"b":nan')), "gzip+json", ""),
    (inside(TEXT), "json", "body."),
    (inside(json.dumps(TEXT)), "json", "body."),
    (inside(f"[{TEXT}]"), "json", "body[0]."),
    (inside(inside(TEXT.encode()).decode()), "json", "body.body."),
    (inside(f'<r a="95"><card>{CARD}</card></r>'), "json", "body.r."),
    (inside(base64.urlsafe_b64encode(beside(b'"b":"???>>>"')).decode().rstrip("=")), "json", "body."),
    *(
        (inside(document), "json", "body.")
        for document in (TEXT.encode(), gzip.compress(TEXT.encode()), cbor2.dumps(RECORD), NEARLY_JSON[0])
    ),
    (f"<r><body>{TEXT}</body></r>".encode(), "xml", "r.body."),
    (encode([Field("body", FieldType.STRING, TEXT)], "rendezvous"), "rendezvous", "body."),
    (cbor2.dumps(RECORD), "cbor", ""),
    (cbor2.dumps([RECORD]), "cbor", "value[0]."),
    (msgspec.msgpack.encode([RECORD]), "msgpack", "value[0]."),
    (f"<r><a>+95</a><card>{CARD}</card></r>".encode(), "xml", "r."),
    (sparkplug(), "sparkplug", "metrics."),
]


def matches(message, **parts):
    return MessageFilter(FilterSpec(**parts), DOTTED).matches(message)


def check_reading(message, path, card):
    assert matches(message, where=f"{path}a = 95 AND {path}card = '{card}'")
    row = message_row(Logged(Position(1, 1, 1), message), UNBOUND, [MessageExpression(f"{path}a")])
    assert row.cells == ["95"]
    detail = message_detail("1", message, None, UNBOUND)
    shown = {node.path.replace("`@a`", "a"): node.value for node in detail.fields}
    assert (shown[f"{path}a"], shown[f"{path}card"], row.format) == ("95", card, detail.format)
    schema = (Column("a", ColumnType.LONG), Column("card", ColumnType.STRING))
    # Alone, and in a batch that the quick ways would take but for it.
    for batch in ([message], [Message("a", TEXT.encode()), message]):
        mapping = InputMapping(schema, {"a": f"{path}a", "card": f"{path}card"})
        assert (mapping.convert(batch)[-1], mapping.misfits, mapping.unreadable) == ((95, card), {}, 0)
    line = write_line(message)
    assert msgspec.json.decode(line)["format"] == detail.format
    (again,) = read_file(io.BytesIO(line), "a.jsonl")
    assert (again.payload, again.birth) == (message.payload, message.birth)
    return detail


@pytest.mark.parametrize(("sent", "format", "path"), CASES, ids=range(len(CASES)))
def test_filters_columns_adapters_masks_exports_and_the_detail_read_a_payload_alike(sent, format, path):
    message = sent if isinstance(sent, Message) else Message("a", sent)
    assert check_reading(message, path, CARD).format == format
    draft = draft_of(message)
    assert (draft.message(), view_of(Payload(draft.payload, draft.format)).format) == (message, format)
    if not path:
        assert matches(message, text=CARD)
        assert json.loads(write_line(message))["fields"]["a"] == 95

    for name in ("card", f"{path.split('.')[-2].removesuffix('[0]')}.card" if path else "CARD"):
        masked = Mask([name])(message)
        assert CARD not in check_reading(masked, path, MASK).model_dump_json() + write_line(masked).decode()
        assert not matches(masked, text=CARD)


@pytest.mark.parametrize("word", NOT_NUMBERS)
def test_adapter_counts_a_reading_that_is_no_number(word):
    mapping = InputMapping((Column("a", ColumnType.FLOAT), Column("b", ColumnType.FLOAT)), {})
    assert mapping.convert([Message("a", beside(b'"b":' + word))]) == [(95.0, None)]
    assert {name: each.count for name, each in mapping.misfits.items()} == {"b": 1}


def test_byte_that_is_not_utf8_reads_as_a_replacement_character_and_the_detail_says_so():
    message = Message("a", b'{"unit":"\xb0C"}')
    assert matches(message, where="unit = '\ufffdC'")
    assert matches(Message("a", b'{"\xb0C":1}'), where="`\ufffdC` = 1")
    assert InputMapping((Column("unit", ColumnType.STRING),), {}).convert([message]) == [("\ufffdC",)]
    assert "nearly JSON (offset 9: the byte B0" in message_detail("1", message, None, UNBOUND).problem


@pytest.mark.parametrize("payload", [*NEARLY_JSON, beside(rb'"b":"{\"qty\": 5}"')], ids=lambda each: "")
def test_editing_one_field_keeps_every_other_byte(payload):
    index = [each.name for each in view_of(Payload(payload)).fields if len(each.path) == 1].index("a")
    edit = Edit(
        payload=payload,
        action="set",
        path=(index,),
        field=FieldDraft(name="a", type=FieldType.I64, value="96"),
    )
    expected = payload.replace(b"95", b"96").replace(b"9\x005", b"9\x006")
    assert base64.b64decode(apply_edit(edit).payload) == expected


def test_editor_shows_sparkplug_by_name_and_only_converts_it():
    draft = draft_of(sparkplug())
    given = {"payload": draft.payload, "format": draft.format, "birth": draft.birth}
    view = view_of(Payload(**given))
    assert (view.fields[1].name, view.types, "read-only" in view.notes[0]) == ("a", [], True)
    with pytest.raises(BusboardError, match="read-only"):
        apply_edit(Edit(**given, action="remove", path=(0,)))
    converted = apply_edit(Edit(**given, action="convert", text="json")).payload
    assert json.loads(base64.b64decode(converted))["metrics"] == RECORD


def test_field_that_holds_a_document_is_still_its_text():
    message = Message("a", inside(TEXT))
    assert matches(message, where=f"body = '{TEXT}' AND body[0] = body")
    body = message_detail("1", message, None, UNBOUND).fields[0]
    assert (body.type, body.value, body.children) == ("STRING", TEXT, 2)


@pytest.mark.parametrize(
    "body",
    [TEXT[:-1], TEXT[:-1].encode(), gzip.compress(b" " * 2**21 + TEXT.encode())],
    ids=["damaged", "damaged-base64", "too-large"],
)
def test_document_that_cannot_be_read_is_hidden_whole(body):
    assert json.loads(Mask(["card"])(Message("a", inside(body))).payload) == {"body": MASK}


def test_mask_finds_base64_in_headers_and_columns_and_leaves_other_text_as_it_is():
    mask, encoded = Mask(["card"]), base64.b64encode(TEXT.encode()).decode()
    assert mask(Message("a", b"{}", headers=(("meta", encoded),))).headers == (("meta", MASK),)
    assert mask.occurs_in(encoded)
    assert mask.occurs_in(inside(TEXT.encode()).decode())
    for body in ('{ "qty": 5 }', b'{ "qty": 5 }', "simulated", "[INFO] up"):
        assert json.loads(mask(Message("a", inside(body))).payload) == json.loads(inside(body))


@pytest.mark.parametrize(
    ("text", "number"),
    [("1E-05", 1e-5), ("+5", 5), (".5", 0.5), ("5.", 5), ("-1E4", -1e4), ("-INF", float("-inf"))]
    + [(each, None) for each in ("007", "12E4", "+4915112345678")],
)
def test_xml_numbers_are_those_of_xml_schema_but_ids_stay_text(text, number):
    message = Message("a", f"<v>{text}</v>".encode())
    assert UNBOUND.values(message) == {"v": text if number is None else number}
    assert InputMapping((Column("v", ColumnType.STRING),), {}).convert([message]) == [(text,)]
    assert msgspec.json.decode(write_line(message))["fields"].keys() == {"v"}
