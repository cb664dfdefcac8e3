import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.subjects import DOTTED, SubjectError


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
