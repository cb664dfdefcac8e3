import json
from itertools import count, islice

import msgspec
import pytest

from bus.codecs import encode
from bus.comparison import Difference, Kind, Rules, RulesError, compare_lists, compare_messages, read_rules
from bus.fields import Field, FieldType
from bus.message import Message

NEAR = {"tolerances": [{"absolute": 0.1}]}
ANY_ITEMS = {"ignore_item_order": True}
ID = {"patterns": [{"path": "id", "pattern": "A-[0-9]+"}]}


@pytest.mark.parametrize(
    ("a", "b", "rules", "expected"),
    [
        ('{"a":1.50,"b":5,"c":1}', '{"a":1.5,"b":5.0,"d":1}', {}, "changed b, removed c, added d"),
        ('{"n":9007199254740993}', '{"n":9007199254740992}', NEAR, "changed n"),
        ('{"m":{"a":1,"b":2}}', '{"m":{"b":2,"a":1}}', {}, "order m"),
        ('{"a":1,"b":2}', '{"b":2,"a":1}', {"ignore_field_order": True}, ""),
        ('{"l":[{"t":1,"n":1}],"t":1}', '{"l":[{"t":2,"n":2}]}', {"ignore": ["**.t"]}, "changed l[0].n"),
        ('{"l":[{"t1":1}],"t1":1}', '{"l":[{"t1":2}],"t1":2}', {"ignore": ["l.t*"]}, "changed t1"),
        ('{"l":[1,1],"a.b":1}', '{"l":[2,2],"a.b":2}', {"ignore": ["l[0]", "`a.b`"]}, "changed l[1]"),
        ('{"l":[1,2,2,3]}', '{"l":[3,2,1]}', ANY_ITEMS, "removed l[2]"),
        ('{"l":[1.1,1.0]}', '{"l":[1.05,1.2]}', ANY_ITEMS | NEAR, ""),
        ("<a><b>1</b><b>2</b></a>", "<a><b>2</b><b>1</b></a>", ANY_ITEMS, ""),
        ('{"a":1,"b":1}', '{"a":1.1,"b":1.11}', NEAR, "changed b"),
        (
            '{"a":100,"b":1}',
            '{"a":101,"b":2}',
            {"tolerances": [{"path": "b"}, {"relative": "1e-2"}]},
            "changed b",
        ),
        ('{"id":"A-1"}', '{"id":"A-22"}', ID, ""),
        ('{"id":"A-1x"}', '{"id":"A-1x"}', ID, "pattern id"),
        ("5", "five", {}, "changed $format, changed value"),
    ],
)
def test_payloads_under_rules(a, b, rules, expected):
    a, b, rules = Message("s", a.encode(), 1), Message("s", b.encode(), 2), read_rules(rules)
    assert ", ".join(f"{each.kind} {each.path}" for each in compare_messages(a, b, rules)) == expected
    assert read_rules(json.loads(msgspec.json.encode(rules))) == rules
    # Behind an extra message, the two are paired through their digests.
    pairs = compare_lists(
        [a], [Message("other"), b], msgspec.structs.replace(rules, ignore_message_order=True)
    )
    assert {(pair.a, pair.b, bool(pair.differences)) for pair in pairs} == {
        (None, 0, True),
        (0, 1, bool(expected)),
    }


def test_types_and_envelope():
    a, b = (
        Message(text, encode([Field("n", kind, 5)], "rendezvous"), reply=text, headers=(("hop", text),))
        for text, kind in (("a", FieldType.I32), ("b", FieldType.I64))
    )
    assert [each.path for each in compare_messages(a, b, Rules())] == ["$subject", "$headers.hop", "n"]
    assert compare_messages(
        a, b, Rules(compare_subjects=False, compare_headers=False, compare_replies=True)
    ) == [
        Difference("$reply", Kind.CHANGED, "a", "b", "STRING", "STRING"),
        Difference("n", Kind.CHANGED, "5", "5", "I32", "I64"),
    ]


def order(number, **more):
    return Message("orders", json.dumps({"id": number, "side": "buy", **more}).encode())


def differing(a, b, **rules):
    pairs = list(compare_lists(a, b, read_rules(rules)))
    assert sorted(pair.a for pair in pairs if pair.a is not None) == list(range(len(a)))
    assert sorted(pair.b for pair in pairs if pair.b is not None) == list(range(len(b)))
    return [(pair.a, pair.b, pair.differences[0].path) for pair in pairs if pair.differences]


def test_missing_extra_and_changed_messages_do_not_shift_the_rest():
    a = [order(number) for number in range(6)]
    b = [a[0], a[2], order(99), order(3, note="x"), a[4], a[5], order(100)]
    assert differing(a, b) == [(1, None, ""), (None, 2, ""), (3, 3, "note"), (None, 6, "")]


def test_lists_in_which_every_message_differs_stay_aligned(monkeypatch):
    monkeypatch.setattr("bus.comparison.lists.WINDOW_MESSAGES", 20)
    a, b = [order(n, at=1) for n in range(60)], [order(n, at=2) for n in range(60) if n != 5]
    assert [each for each in differing(a, b) if each[2] != "at"] == [(5, None, "")]


def test_messages_in_any_order():
    a = [order(1, px=number) for number in range(300)]
    b = [order(1, px=number + 0.05 + 0.3 * (number == 7)) for number in reversed(range(300))]
    assert differing(a, b, ignore_message_order=True, **NEAR) == [(7, 292, "px")]


def test_endless_lists_are_streamed():
    pairs = compare_lists(map(order, count()), map(order, count(1)), Rules())
    assert [pair[:2] for pair in islice(pairs, 3)] == [(0, None), (1, 0), (2, 1)]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ({"ignor": []}, "'ignor' is not known; did you mean \"ignore\""),
        ({"ignore": "a"}, r"^ignore: expected `array`.*ignore: \[sent_at"),
        ({"ignore": ["a..b"]}, "the path 'a..b' cannot be read at character 2"),
        ({"tolerances": [{"absolut": 1}]}, r'^tolerances\[0\]: .*did you mean "absolute"'),
        ({"tolerances": [{"absolute": -1}]}, r"^tolerances\[0\]: the tolerance is -1.0; give .* 0.01$"),
        ({"patterns": [{"path": "a", "pattern": "("}]}, r"^patterns\[0\]: the pattern '\(' cannot be read"),
        ([], "expected `object`"),
    ],
)
def test_mistake_in_rules(data, reason):
    with pytest.raises(RulesError, match=reason):
        read_rules(data)
