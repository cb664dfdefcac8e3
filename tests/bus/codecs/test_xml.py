import pytest

from bus.codecs import CodecError, decode, detect, encode, preview, search_text, to_text, values
from bus.fields import Field
from bus.fields import FieldType as T
from bus.limits import MAX_NESTING

ORDER = (
    b'<order id="7" qty="x"><qty>6</qty><code>007</code><px unit="EUR">1.50</px>'
    b"<tag>a &amp; b</tag><tag/><open>true</open>tail</order>"
)


def test_document_maps_to_what_a_filter_would_name():
    assert values(ORDER)["order"] == {
        "@id": 7,
        "id": 7,
        "@qty": "x",
        "qty": 6,
        "code": "007",
        "px": {"@unit": "EUR", "unit": "EUR", "#text": 1.5},
        "tag": ["a & b", ""],
        "open": True,
        "#text": "tail",
    }


def test_document_comes_back():
    assert encode(decode(ORDER).fields, "xml") == ORDER


def test_prefixed_names_also_go_without_their_prefix():
    found = values(b'<s:Envelope xmlns:s="urn:s">\n <s:Body>1</s:Body>\n</s:Envelope>')
    assert found["Envelope"]["Body"] == found["s:Envelope"]["s:Body"] == 1


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [
        ("UTF-8", "utf-8-sig"),
        ("ISO-8859-1", "latin-1"),
        ("UTF-16", "utf-16"),
        ("utf-16", "utf-8"),
        ("GBK", "gbk"),
    ],
)
def test_encodings(declared, encoding):
    payload = f'<?xml version="1.0" encoding="{declared}"?>\r\n<a>Zürich</a>\r\n'.encode(encoding)
    assert values(payload) == {"a": "Zürich"}
    assert preview(payload).text.endswith("?> <a>Zürich</a>")
    assert "Zürich" in to_text(payload)
    assert "Zürich".encode() in search_text(payload)


def test_character_references_are_spelled_out_for_searching():
    assert (
        search_text(b"<a>Z&#252;rich &#x6771; &#xD800; &lt;</a>").decode() == "<a>Zürich 東 &#xD800; &lt;</a>"
    )


def test_a_dtd_that_is_only_named_is_not_loaded(tmp_path):
    dtd = tmp_path / "a.dtd"
    dtd.write_text('<!ENTITY e "loaded">')
    doctype = f'<!DOCTYPE a SYSTEM "{dtd.as_uri()}">'
    assert values(f"{doctype}<a>1</a>".encode()) == {"a": 1}
    with pytest.raises(CodecError, match="&e; is not defined"):
        decode(f"{doctype}<a>&e;</a>".encode(), "xml")


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"<a>\n<b></a>", "line 2, column 6: mismatched tag"),
        (b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "line 1: a DOCTYPE with declarations"),
        (b'<?xml version="1.0" encoding="zlib"?><a/>', "encoding 'zlib' is not known"),
        (b"<a>" * (MAX_NESTING + 1) + b"</a>" * (MAX_NESTING + 1), "nested more than 64"),
    ],
)
def test_refused_document_is_text_and_forcing_it_says_why(payload, reason):
    assert detect(payload) == "text"
    with pytest.raises(CodecError, match=reason):
        decode(payload, "xml")


def test_nesting_at_the_limit_is_read():
    payload = b"<a>" * MAX_NESTING + b"1" + b"</a>" * MAX_NESTING
    assert encode(decode(payload, "xml").fields, "xml") == payload


def test_lists_become_repeated_elements():
    assert encode(decode(b'{"a":{"b":[1,null]}}').fields, "xml") == b"<a><b>1</b><b/></a>"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ([], "one root element"),
        ([Field('a b="1"', T.I64, 1)], "does not allow this name"),
        ([Field("a", T.STRING, "\0")], "not well formed"),
    ],
)
def test_fields_that_xml_cannot_hold_are_refused(fields, reason):
    with pytest.raises(CodecError, match=reason):
        encode(fields, "xml")
