"""Single edits of a payload: numbers and markers."""

import base64

import pytest

from bus.codecs import decode, encode, values
from bus.errors import BusboardError
from bus.fields import Field, FieldType
from bus.message import Message
from bus.programs.definition import Template
from bus.programs.markers import Markers
from bus.programs.templates import message_maker
from portal.workbench.drafts import Edit, FieldDraft, Payload, draft_of
from portal.workbench.edits import apply_edit
from portal.workbench.payloads import view_of

WHOLE = [Field("qty", FieldType.I64, 5)]


def typed(payload, value, kind=FieldType.I64):
    edit = Edit(payload, action="set", path=(0,), field=FieldDraft(kind, "qty", 0, value))
    return base64.b64decode(apply_edit(edit).payload)


def sent(payload):
    return message_maker(Template.of(Message("a", payload)), Markers({"qty": "3"}))().payload


@pytest.mark.parametrize("format", ["json", "xml", "msgpack", "cbor"])
def test_number_is_a_number_where_the_format_has_no_types(format):
    payload = encode(WHOLE, format)
    assert values(typed(payload, "7.5")) == {"qty": 7.5}
    assert values(typed(payload, str(2**63 + 1), FieldType.F64)) == {"qty": 2**63 + 1}
    with pytest.raises(BusboardError, match="'7,5' does not fit; write a number"):
        typed(payload, "7,5")


def test_rendezvous_field_keeps_its_type():
    with pytest.raises(BusboardError, match="does not fit I64"):
        typed(encode(WHOLE, "rendezvous"), "7.5")


@pytest.mark.parametrize(
    "source",
    [
        '{"qty": ${qty}}',
        '{"id": ${counter}, "qty": -${qty}.5, "all": [${iteration}, ${random}, ${random(1, 9.50)}]}',
        '{"n": ${choice(1, 2)}, "say": "\\" ${choice(buy, sell)} $${ ${uuid} ${now}", "qty": "${qty:I32}"}',
        "[${qty:F64}]",
    ],
)
def test_source_takes_markers_and_its_fields_can_still_be_edited(source):
    result = apply_edit(Edit(b"{}", "json", action="source", text=source))
    assert (result.view.format, result.view.text) == ("json", source)
    assert draft_of(Message("a", source.encode())).format == "json"
    assert decode(sent(source.encode())).format == "json"
    if source.startswith("{"):
        added = Edit(
            source.encode(), action="insert", path=(0,), field=FieldDraft(FieldType.I64, "x", 0, "1")
        )
        assert apply_edit(added).view.text.endswith(source[1:])


@pytest.mark.parametrize(
    "source", ['{"qty": ${qty}', '{"qty": ${qty} 1}', '{"qty": $${qty}}', '{"qty": ${qty},}']
)
def test_slip_beside_a_marker_is_refused(source):
    with pytest.raises(BusboardError):
        apply_edit(Edit(b"{}", "json", action="source", text=source))


@pytest.mark.parametrize("format", ["json", "xml", "msgpack", "rendezvous"])
def test_marker_is_typed_into_a_number(format):
    marked = typed(encode(WHOLE, format), "${qty}")
    assert view_of(Payload(marked)).fields[0].value in ("${qty}", "${qty:I64}")
    assert decode(sent(marked)).fields == [Field("qty", FieldType.I64, 3)]
