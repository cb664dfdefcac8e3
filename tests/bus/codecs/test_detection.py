import msgspec
import pytest

from bus.codecs import FORMATS, CodecError, decode, detect, encode, preview, search_text, to_text, values
from bus.fields import Field, field_text
from bus.fields import FieldType as T


@pytest.mark.parametrize(
    ("payload", "format"),
    [
        (b"", "empty"),
        (b'{"a":1}', "json"),
        (b"\xef\xbb\xbf [1]\r\n", "json"),
        (b"21.5", "json"),
        (b'{"a":', "text"),
        (b'{"a":NaN}', "json"),
        (b'{"a":${a}}', "text"),
        (b"[INFO]", "text"),
        (b"[2026-03-08]", "text"),
        (b"21.5\0", "json"),
        (b"1\0\0\0", "bytes"),
        (b'"\\ud800"', "text"),
        (b'{"a":"\xff"}', "json"),
        (b"[INFO] started", "text"),
        (b"007", "text"),
        (b"<a/>", "xml"),
        (b"<a><b></a>", "text"),
        (b"8=FIX.4.2\x019=5\x0135=0\x01", "text"),
        ("Zürich".encode(), "text"),
        ("ܐܒ".encode(), "text"),
        ("“abc”".encode("cp1252"), "bytes"),
        (b"\x93\x2d\x3c\x48", "msgpack"),
        (b"\x81\xa1a\x01", "msgpack"),
        (b"\x92\x01\x02", "msgpack"),
        (b"\x92\x01\x02\x03", "bytes"),
        (b"\xc3", "bytes"),
        (b"\x01\x02\x03", "bytes"),
        (b"a\0bcdef", "bytes"),
    ],
)
def test_format_is_detected(payload, format):
    assert detect(payload) == decode(payload).format == preview(payload).format == format


def test_integers_keep_their_exact_digits():
    payload = b'{"id":9007199254740993}'
    assert preview(payload).text == payload.decode()
    assert field_text(decode(payload).fields[0]) == "9007199254740993"
    assert "9007199254740993" in to_text(payload)
    assert values(payload)["id"] == values(payload, frozenset({"id"}))["id"] == 9007199254740993
    assert encode(decode(payload).fields, "json") == payload


def test_unreadable_bytes_are_shown_as_hex():
    payload = bytes.fromhex("0080C328FF")
    assert preview(payload) == ("bytes", "00 80 C3 28 FF", False)
    assert to_text(payload) == search_text(payload).decode() == "00 80 C3 28 FF"
    assert decode(payload).fields == [Field(None, T.OPAQUE, payload)]
    assert values(payload) == {}


def test_text_among_bytes_is_searched():
    assert b"ORDER-7" in search_text(b"\x0a\x07ORDER-7\x10\xff\x01")


def test_text_outside_ascii_stays_the_same():
    text = '{"city":"Zürich 東京"}'
    assert preview(text.encode()).text == text
    assert values(text.encode()) == {"city": "Zürich 東京"}


def test_empty_payload():
    assert decode(b"") == ("empty", [])
    assert preview(b"") == ("empty", "", False)
    assert (values(b""), to_text(b""), search_text(b""), encode([], "empty")) == ({}, "", b"", b"")


def test_long_text_is_cut_in_the_preview_only():
    payload = b"x" * 30_000 + b"END"
    assert preview(payload) == ("text", "x" * 200, True)
    assert to_text(payload).endswith("END")


def test_text_exactly_at_the_limit_is_not_cut():
    assert [preview("東".encode() * count, 5).cut for count in (5, 6)] == [False, True]


def test_one_byte_gets_a_named_decoder_that_can_be_changed():
    assert detect(b"7") == "json"
    shown = {format: to_text(b"7", format) for format in ("json", "text", "bytes", "msgpack", "cbor")}
    assert shown == {"json": "7", "text": "7", "bytes": "37", "msgpack": "55 (I64)", "cbor": "-24 (I64)"}
    for format in set(FORMATS) - set(shown):
        with pytest.raises(CodecError, match=f"cannot be read as {format}: (offset|line) 1"):
            decode(b"7", format)


def test_unknown_format_lists_the_known_ones():
    with pytest.raises(CodecError, match="no format 'yaml'; choose one of rendezvous, json"):
        decode(b"7", "yaml")


def test_preview_shows_control_characters():
    assert preview("one\r\ntwo\x1b[0m\u202e".encode()).text == "one\\r\\ntwo\\x1b[0m\\u202e"


def test_text_is_reached_as_value():
    assert values(b"hello") == {"value": "hello"}
    assert values(b'{"a":', frozenset({"a"})) == {}


LONG = "é" * 100_000


@pytest.mark.parametrize(
    ("format", "payload", "start"),
    [
        ("json", msgspec.json.encode({"a": LONG}), '{"a":"ééé'),
        ("json", msgspec.json.encode([1.5, None] * 30_000), "[1.5,null,"),
        ("text", f"[INFO] {LONG} [done]".encode(), "[INFO] ééé"),
        ("text", msgspec.json.encode({"a": LONG})[:-2], '{"a":"ééé'),
        ("xml", f"<a>{LONG}</a>".encode(), "<a>ééé"),
        ("msgpack", msgspec.msgpack.encode({"a": LONG}), '{a="ééé'),
        ("msgpack", msgspec.msgpack.encode([1] * 100_000), "[1 1 1"),
        ("rendezvous", encode([Field("a", T.STRING, LONG)], "rendezvous"), '{a="ééé'),
        ("rendezvous", encode([Field("a", T.XML, LONG)], "rendezvous"), '{a="ééé'),
        ("rendezvous", encode([Field("a", T.I64ARRAY, [1] * 20_000)], "rendezvous"), "{a=[1 1 1"),
        ("rendezvous", encode([Field("a", T.STRINGARRAY, [""] * 80_000)], "rendezvous"), '{a=["" ""'),
        ("rendezvous", encode([Field("a", T.MSGARRAY, [[]] * 20_000)], "rendezvous"), "{a=[{} {}"),
        ("bytes", b"\x93" + bytes(100_000), "93 00 00"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_large_payload_is_judged_by_its_look(format, payload, start, monkeypatch):
    monkeypatch.setattr("bus.codecs.registry.MAX_DECODED_BYTES", 100)
    shown = preview(payload)
    assert (detect(payload), shown.format, shown.cut, len(shown.text)) == (format, format, True, 200)
    assert shown.text.startswith(start)


def test_message_past_the_size_limit_is_not_encoded(monkeypatch):
    monkeypatch.setattr("bus.codecs.registry.MAX_MESSAGE_BYTES", 4)
    assert encode([Field(None, T.STRING, "four")], "text") == b"four"
    with pytest.raises(CodecError, match="BUSBOARD_MAX_MESSAGE_BYTES"):
        encode([Field(None, T.STRING, "five!")], "text")
