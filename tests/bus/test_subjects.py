import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.subjects import DOTTED, SubjectError, probable_mistake
from bus.transports import KINDS


@pytest.mark.parametrize(
    ("pattern", "subject", "expected"),
    [
        ("a.b", "a.b", True),
        ("a.b", "A.b", False),
        ("a.*", "a.b", True),
        ("a.*", "a.b.c", False),
        ("a.*", "a", False),
        ("*.b.*", "a.b.c", True),
        ("a.>", "a.b.c", True),
        pytest.param("a.>", "a", False, id="rest-needs-one-element"),
        (">", "_INBOX.x.1", True),
        pytest.param("a*.>", "ab.c", False, id="star-inside-an-element-is-text"),
        pytest.param("a+(.*", "a+(.x", True, id="regex-characters-are-text"),
        ("東京.*", "東京.駅", True),
    ],
)
def test_pattern_matches(pattern, subject, expected):
    assert DOTTED.matcher([pattern])(subject) is expected


@pytest.mark.parametrize(
    ("subject", "complaint"),
    [
        ("", "empty"),
        ("a..b", "empty element"),
        ("a b", "space"),
        ("a\r\nPUB", "control"),
        ("a.*", "wildcard"),
    ],
)
def test_subject_that_cannot_be_published_is_refused(subject, complaint):
    with pytest.raises(SubjectError, match=complaint):
        DOTTED.check_subject(subject)


def test_rest_must_come_last():
    with pytest.raises(SubjectError, match="put it last"):
        DOTTED.check_pattern("a.>.b")


patterns = st.builds(
    lambda elements, rest: ".".join(elements + rest),
    st.lists(st.sampled_from("ab*"), min_size=1, max_size=3),
    st.sampled_from([[], [">"]]),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(patterns, patterns, st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map(".".join))
def test_patterns_that_share_a_subject_overlap_and_keep_their_prefix(first, second, subject):
    matches = [DOTTED.matcher([pattern])(subject) for pattern in (first, second)]
    assert DOTTED.matcher([first, second])(subject) == any(matches)
    assert DOTTED.overlap(first, second) or not all(matches)
    assert not DOTTED.covers(first, second) or matches[0] or not matches[1]
    assert subject.startswith(DOTTED.literal_prefix(first)) or not matches[0]


@pytest.mark.parametrize(
    ("kind", "pattern", "meant"),
    [
        ("nats", "orders.#", "'orders.>'"),
        ("nats", "orders/#", "'orders.>'"),
        ("nats", "plant/+/heat", "'plant.*.heat'"),
        ("nats", "orders.#.eu", "'orders.*.eu'"),
        ("nats", "orders.**", "'orders.>'"),
        ("nats", "orders:*", "'orders.*'"),
        ("nats", "orders*", "'orders.>'"),
        ("nats", "orders>", "'orders.>'"),
        ("nats", "orders.eu*", "'orders.*'"),
        ("nats", "#", "'>'"),
        ("nats", "a, b", "'a' and 'b'"),
        ("nats", "a.>,b.#;c", "'a.>', 'b.>' and 'c'"),
        ("nats", "a,", "'a'"),
        ("local", "orders.#", "'orders.>'"),
        ("rendezvous", "orders.#", "'orders.>'"),
        ("rendezvous", "a, b", "'a' and 'b'"),
        ("mqtt", "orders.*", "'orders/+'"),
        ("mqtt", "orders.>", "'orders/#'"),
        ("mqtt", "orders.#", "'orders/#'"),
        ("mqtt", "orders/*/eu", "'orders/+/eu'"),
        ("mqtt", "*", "'#'"),
        ("mqtt", "a/# b/#", "'a/#' and 'b/#'"),
        ("redis", "orders.>", "'orders.*'"),
        ("redis", "orders/+/eu", "'orders/*/eu'"),
        ("redis", "#", "'*'"),
        ("redis", "a:*, b", "'a:*' and 'b'"),
    ],
)
def test_probable_mistake_says_what_was_meant_and_so_does_a_refusal(kind, pattern, meant):
    syntax = KINDS[kind].syntax
    told = [probable_mistake(pattern, syntax)]
    try:
        syntax.check_pattern(pattern)
    except SubjectError as error:
        told.append(str(error))
    assert all(f"you probably meant {meant}" in each for each in told)


@pytest.mark.parametrize(
    ("kind", "patterns"),
    [
        ("nats", [">", "*", "orders.*.>", "lang.c#", "lang.c++", "files/a", "$KV.b.a/b.>"]),
        ("mqtt", ["#", "+", "a/+/#", "a.b/#", "/a//b", "living room/+", "$SYS/#"]),
        ("redis", ["*", "orders*", "a.*", "a[b,c]?", "+switch-master", "chat#1", "a b"]),
    ],
)
def test_sound_patterns_are_no_mistake(kind, patterns):
    assert [each for each in patterns if probable_mistake(each, KINDS[kind].syntax)] == []
