import gzip
import json
import tracemalloc

import pytest

from bus.codecs import (
    CodecError,
    TooLargeError,
    decode,
    detect,
    encode,
    preview,
    search_text,
    to_text,
    values,
)
from bus.codecs.registry import why_misfit
from bus.fields import Field, FieldType
from bus.files.lines import write_line
from bus.limits import MAX_DECODED_BYTES, MIB
from bus.message import Message
from bus.subjects import DOTTED
from cep.expressions import MessageExpression
from cep.filters import FilterSpec, MessageFilter

SMALL = gzip.compress(b'{"qty":5}')
BOMB = gzip.compress(b'{"qty":5}' + b" " * (4 * MAX_DECODED_BYTES), 1)
DISGUISED = BOMB + SMALL


@pytest.mark.parametrize(
    "content",
    [
        b'{"px":1.50}',
        b"<a>1</a>",
        b"\x81\xa1a\x01",
        encode([Field("a", FieldType.I32, 1)], "rendezvous"),
        b"disk full",
        b"\0\xff",
        b"",
    ],
)
def test_any_format_reads_the_same_inside_gzip(content):
    payload, format = gzip.compress(content), f"gzip+{detect(content)}"
    assert detect(payload) == format
    assert decode(payload) == (format, decode(content).fields)
    assert preview(payload) == (format, *preview(content)[1:])
    for read in (values, to_text, search_text):
        assert read(payload) == read(content)
    line, plain = (json.loads(write_line(Message("a", each))) for each in (payload, content))
    assert (line["format"], line.get("fields")) == (format, plain.get("fields"))
    assert gzip.decompress(encode(decode(payload).fields, format)) == content


def test_either_layer_can_be_forced():
    assert decode(SMALL, "bytes").fields[0].value == SMALL
    assert decode(SMALL, "gzip+text").fields[0].value == '{"qty":5}'
    with pytest.raises(CodecError, match=r"cannot be read as gzip\+json: the gzip data is damaged"):
        decode(b'{"qty":5}', "gzip+json")


def test_members_are_joined_and_padding_is_ignored():
    assert values(gzip.compress(b'{"qty"') + gzip.compress(b":5}") + bytes(9)) == {"qty": 5}


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (SMALL[:-3], "cut short"),
        (SMALL[:-8] + bytes(4) + SMALL[-4:], "incorrect data check"),
        (SMALL + b"more", "other bytes follow"),
        (SMALL * 5000, "more than 4,096 members"),
    ],
    ids=range(4),
)
def test_damaged_gzip_is_bytes(payload, reason):
    assert (detect(payload), values(payload)) == ("bytes", {})
    assert reason in why_misfit(payload, None)


def test_limit_is_exact():
    assert decode(SMALL, max_inflated_bytes=9).format == "gzip+json"
    for payload in (SMALL, SMALL + bytes(4)):
        with pytest.raises(TooLargeError, match="inflates to more than 8 bytes"):
            decode(payload, max_inflated_bytes=8)


@pytest.mark.parametrize(("payload", "most"), [(BOMB, MIB), (DISGUISED, 3 * MAX_DECODED_BYTES)], ids=range(2))
def test_bomb_is_never_inflated_whole(payload, most):
    column = MessageExpression("qty")
    tracemalloc.start()
    try:
        assert preview(payload) == ("gzip", '(it inflates to more than 256 KiB) {"qty":5}', True)
        assert detect(payload) == "gzip"
        assert column.evaluate(Message("a", payload)) is None
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()
    assert "fields" not in json.loads(write_line(Message("a", payload)))


@pytest.mark.parametrize("part", [{"where": "qty = 5"}, {"text": "QTY"}, {"regex": "q.y"}])
@pytest.mark.parametrize(("invert", "expected"), [(False, [1]), (True, [3])])
def test_filters_count_a_bomb_as_not_decoded(part, invert, expected):
    chosen = MessageFilter(FilterSpec(**part, invert=invert), DOTTED)
    assert chosen.select([Message("a", each) for each in (BOMB, SMALL, DISGUISED, b"{}")]) == expected
    assert chosen.not_decoded == 2


@pytest.mark.parametrize("format", ["rendezvous", "msgpack", "gzip+rendezvous"])
def test_single_floats_are_found_as_they_are_shown(format):
    payload = encode([Field("px", FieldType.F32, 0.1), Field("all", FieldType.F32ARRAY, [0.3])], format)
    assert (
        MessageExpression("px = 0.1 AND px <= 0.1 AND all[0] = 0.3").evaluate(Message("a", payload)) is True
    )
