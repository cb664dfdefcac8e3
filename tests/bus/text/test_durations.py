from datetime import timedelta

import pytest

from bus.errors import BusboardError
from bus.text.durations import read_interval, read_seconds


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90s", 90),
        ("1h30m", 5400),
        (" 5 Mins ", 300),
        ("250ms", 0.25),
        ("1 hour 30 minutes", 5400),
        ("1second1millisecond", 1.001),
        ("2 weeks", 1_209_600),
        (".5 DAY", 43_200),
        ("1. hours", 3600),
        ("5 microseconds", 0.000005),
        ("02:30:15.5", 9015.5),
        ("3 days 02:30", 268_200),
    ],
)
def test_settings_and_intervals_have_one_grammar(text, seconds):
    assert (read_seconds(text), read_interval(text)) == (seconds, timedelta(seconds=seconds))


@pytest.mark.parametrize(("text", "seconds"), [("", 0), ("5", 5), ("1m30", 90), ("0.000000001", 1e-9)])
def test_only_a_setting_takes_a_bare_number(text, seconds):
    assert (read_seconds(text), read_interval(text)) == (seconds, None)


def test_only_an_interval_takes_a_sign():
    assert read_interval("-1h") == timedelta(hours=-1)
    with pytest.raises(BusboardError, match="is not a length"):
        read_seconds("-1h")


@pytest.mark.parametrize("text", ["1.2.3s", "1 month", "5 m s", "h", "1:60", "1e3s", "٣s", "9" * 30 + "s"])
def test_anything_else_is_refused(text):
    assert read_interval(text) is None
    with pytest.raises(BusboardError, match="is not a length"):
        read_seconds(text)
