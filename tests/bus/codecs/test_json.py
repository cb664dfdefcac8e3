import pytest

from bus.codecs import CodecError, decode, detect, encode, preview, search_text, to_text, values
from bus.fields import Field, field_text
from bus.fields import FieldType as T
from bus.limits import MAX_NESTING


@pytest.mark.parametrize(
    ("spelling", "kind"),
    [
        ("5", T.I64),
        ("5.0", T.F64),
        ("1.50", T.F64),
        ("1E3", T.F64),
        ("-0", T.F64),
        ("1e400", T.F64),
        ("0.12345678901234567890123", T.F64),
        (str(2**64 - 1), T.U64),
        (str(2**64), T.BIGINT),
        (str(-(2**63) - 1), T.BIGINT),
        pytest.param("9" * 5000, T.F64, id="5000-digits"),
    ],
)
def test_number_keeps_its_type_and_spelling(spelling, kind):
    payload = f'{{"n":{spelling}}}'.encode()
    (field,) = decode(payload).fields
    assert (field.type, field_text(field)) == (kind, spelling)
    assert encode([field], "json") == payload
    assert to_text(payload) == f'{{\n  "n": {spelling}\n}}'
    assert values(payload) == values(payload, frozenset({"n"})) == {"n": field.value}


@pytest.mark.parametrize(
    ("payload", "plain"),
    [
        (b"{}", {}),
        (b"[]", {"value": []}),
        (b'[1,"a",null,[true]]', {"value": [1, "a", None, [True]]}),
        (b"null", {"value": None}),
        (b'"a:b"', {"value": "a:b"}),
        (b'{"a":1,"b":2,"a":3}', {"a": [1, 3], "b": 2}),
        (b'{"a":[1],"a":2}', {"a": [[1], 2]}),
        (b'{"a":{"k":1,"k":2}}', {"a": {"k": [1, 2]}}),
        (b'[{"k":1,"k":2}]', {"value": [{"k": [1, 2]}]}),
    ],
)
def test_shape_order_and_repeats_are_kept(payload, plain):
    assert encode(decode(payload).fields, "json") == payload
    assert values(payload) == values(payload, frozenset(plain)) == plain


def test_escapes_do_not_hide_a_repeated_name():
    assert values(b'{"a":1,"\\u0061":"\\u003a"}', frozenset({"a"})) == {"a": [1, ":"]}


@pytest.mark.parametrize("name", ["", "a b", '"', "\\", "\n", "東", "__class__", "\ud800"])
def test_any_name_can_be_asked_for(name):
    assert name not in values(b'{"a":1}', frozenset({name, "a"}))


def test_needless_escapes_are_spelled_out_for_reading_and_searching():
    payload = rb'{"a":"Z\u00fcrich \ud83d\ude00 a\/b \\u00fc \u0022\u000a"}'
    readable = r'"Zürich 😀 a/b \\u00fc \u0022\u000a"'
    assert readable in preview(payload).text
    assert readable in to_text(payload)
    assert readable in search_text(payload).decode()


def test_indented_json_previews_on_one_line():
    assert preview(b'{\r\n    "a": "x  y"\r\n}\r\n').text == '{ "a": "x  y" }'


def test_error_names_the_line():
    with pytest.raises(CodecError, match="line 2, offset 7"):
        decode(b'{\n "a":?}', "json")


@pytest.mark.parametrize(
    ("depth", "format"), [(MAX_NESTING, "json"), (MAX_NESTING + 1, "text"), (50_000, "text")]
)
def test_nesting_is_limited(depth, format):
    payload = b"[" * (depth - 1) + b'[],["]]\\"[[[[\\\\"]' + b"]" * (depth - 1)
    assert detect(payload) == decode(payload).format == format
    assert isinstance(values(payload)["value"], list if format == "json" else str)


def test_types_that_json_lacks_are_written_as_text():
    fields = [
        Field("o", T.OPAQUE, b"\xff"),
        Field("t", T.DATETIME, 0),
        Field("n", T.F64, float("nan")),
        Field("f", T.F32ARRAY, [0.10000000149011612]),
    ]
    assert (
        encode(fields, "json") == b'{"o":"/w==","t":"1970-01-01T00:00:00.000000+00:00","n":"NaN","f":[0.1]}'
    )


def test_long_document_is_json_wherever_the_sniff_ends():
    items = r'-1.5e+10,true,null,"é\ud83d\ude00\n",{"k" : []},'.encode()
    for shift in range(len(items)):
        assert detect(b"[" + b" " * shift + items * 200 + b"0]") == "json"
