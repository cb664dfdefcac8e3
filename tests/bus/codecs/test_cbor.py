import random
from datetime import UTC, datetime
from decimal import Decimal

import cbor2
import msgspec
import pytest

from bus.codecs import CodecError, decode, detect, encode, preview, values
from bus.limits import MAX_NESTING

MOMENT = datetime(2026, 1, 1, 0, 0, 0, 250000, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 21.5, 0.1, 1e10, "", "é" * 300, b"\xff" * 30, [0] * 30, {"a": {"b": []}}, MOMENT),
        *(sign * 2**bits - step for sign in (1, -1) for bits in (5, 8, 16, 32, 64) for step in (0, 1)),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_agrees_with_cbor2(value):
    for options in ({}, {"canonical": True, "datetime_as_timestamp": True}, {"indefinite_containers": True}):
        payload = cbor2.dumps({"a": value, "b": 1}, **options)
        assert values(payload) == {"a": value, "b": 1}
        again = encode(decode(payload).fields, "cbor")
        assert again == payload or ("indefinite_containers" in options and values(again) == values(payload))


def test_edit_keeps_the_other_keys_widths_and_tags():
    others = {1: 21.5, -2: Decimal("1.25"), "u": cbor2.CBORTag(32, "x:y"), "s": cbor2.CBORTag(258, [1])}
    before, after = (cbor2.dumps({"n": each, **others}, canonical=True) for each in (1, 500))
    assert values(before) == {"n": 1, "1": 21.5, "-2": 1.25, "u": "x:y", "s": [1]}
    fields = decode(before).fields
    next(each for each in fields if each.name == "n").value = 500
    assert encode(fields, "cbor") == after


@pytest.mark.parametrize(
    ("payload", "shown"),
    [
        ("A1 6174 F94D60", "{t=21.5}"),
        ("D9D9F7 A1 6174 01", "{t=1}"),
        ("BF 6174 7F 6161 6162 FF FF", '{t="ab"}'),
        ("83 182D 183C 1848", "[45 60 72]"),
        ("9F" + "182D" * 7 + "FF", "[45 45 45 45 45 45 45]"),
        ("81 A1 01 02", "[{1=2}]"),
    ],
)
def test_it_is_not_taken_for_messagepack(payload, shown):
    assert preview(bytes.fromhex(payload)) == ("cbor", shown, False)


def test_readings_in_either_format_are_told_apart():
    draw = random.Random(18)

    def reading():
        scalar = draw.choice([draw.randrange(-40, 130), draw.randrange(70000), draw.random(), "on", True])
        return draw.choice([scalar, scalar, {draw.choice(["t", "id", "temp"]): scalar}])

    sound_in_both = [5, 151, 255, 5, 216, 69, 11, 15, 4, 49, 5, 19, 178, 12, 12, 1, 18, 58, 52, 1]
    assert detect(cbor2.dumps(sound_in_both)) == "cbor"
    for _ in range(200):
        size = draw.randrange(1, 30)
        numbers, readings = [draw.randrange(130) for _ in range(size)], [reading() for _ in range(size)]
        for document in (numbers, readings, {f"k{index}": each for index, each in enumerate(readings)}):
            assert (detect(cbor2.dumps(document)), detect(msgspec.msgpack.encode(document))) == (
                "cbor",
                "msgpack",
            )


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ("9B FFFFFFFFFFFFFFFF", "offset 9: the payload ends"),
        ("81 1C", "offset 1: no item starts with the byte 1C"),
        ("A1 80 01", "offset 1: a map or an array as a key"),
        ("7F 01 FF", "offset 1: a piece of a string"),
        ("80 00", "offset 1: more bytes follow"),
        ("C6" * MAX_NESTING + "80", "nested more than 64"),
    ],
)
def test_error_names_the_offset(payload, reason):
    with pytest.raises(CodecError, match=reason):
        decode(bytes.fromhex(payload), "cbor")
