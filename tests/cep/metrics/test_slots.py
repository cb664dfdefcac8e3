from datetime import UTC
from random import Random
from zoneinfo import ZoneInfo

import pytest

from bus.times import SECOND_US, parse_time
from cep.metrics.retention import keep_from_us, next_purge_us
from cep.metrics.schema import Retention
from cep.metrics.slots import Slots, Unit

ZURICH = ZoneInfo("Europe/Zurich")


@pytest.mark.parametrize(
    ("slots", "time", "start", "end"),
    [
        (Slots(Unit.SECOND, 15), "2026-03-08T12:00:29Z", "2026-03-08T12:00:15Z", "2026-03-08T12:00:30Z"),
        (Slots(Unit.MINUTE, 5), "2026-03-08T12:05Z", "2026-03-08T12:05Z", "2026-03-08T12:10Z"),
        (Slots(Unit.WEEK), "2026-03-08T23:00Z", "2026-03-02T00:00Z", "2026-03-09T00:00Z"),
        (Slots(Unit.MONTH), "2024-02-29T23:00Z", "2024-02-01T00:00Z", "2024-03-01T00:00Z"),
        (Slots(Unit.QUARTER, 1, 1), "2026-01-31T00:00Z", "2025-11-01T00:00Z", "2026-02-01T00:00Z"),
        (Slots(Unit.YEAR), "1969-07-20T00:00Z", "1969-01-01T00:00Z", "1970-01-01T00:00Z"),
        # A day of 23 hours, one of 25, and each of the two hours that are both called 02:00.
        (Slots(Unit.DAY, zone=ZURICH), "2026-03-29T12:00Z", "2026-03-28T23:00Z", "2026-03-29T22:00Z"),
        (Slots(Unit.DAY, zone=ZURICH), "2026-10-25T12:00Z", "2026-10-24T22:00Z", "2026-10-25T23:00Z"),
        (Slots(Unit.HOUR, zone=ZURICH), "2026-10-25T00:30Z", "2026-10-25T00:00Z", "2026-10-25T01:00Z"),
        (Slots(Unit.HOUR, zone=ZURICH), "2026-10-25T01:30Z", "2026-10-25T01:00Z", "2026-10-25T02:00Z"),
        (
            Slots(Unit.HOUR, zone=ZoneInfo("Asia/Kolkata")),
            "2026-03-08T12:00Z",
            "2026-03-08T11:30Z",
            "2026-03-08T12:30Z",
        ),
    ],
)
def test_slot_follows_the_wall_clock(slots, time, start, end):
    assert slots.start(parse_time(time)) == parse_time(start)
    assert slots.end(parse_time(start)) == parse_time(end)


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Zurich", "2026-03-29T01:00Z"),
        ("Europe/Zurich", "2026-10-25T01:00Z"),
        ("America/Havana", "2026-03-08T05:00Z"),  # midnight is skipped
        ("America/Havana", "2026-11-01T05:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00Z"),  # by half an hour
    ],
)
def test_slots_leave_no_gap_and_never_overlap_around_a_clock_change(zone, change):
    random = Random(1)
    for unit, frequency in [(Unit.MINUTE, 20), (Unit.HOUR, 1), (Unit.HOUR, 2), (Unit.HOUR, 6), (Unit.DAY, 1)]:
        slots = Slots(unit, frequency, zone=ZoneInfo(zone))
        for _ in range(40):
            time_us = parse_time(change) + random.randrange(-4 * 3600, 4 * 3600) * SECOND_US
            start_us = slots.start(time_us)
            end_us = slots.end(start_us)
            assert start_us <= time_us < end_us
            assert (slots.start(start_us), slots.start(end_us - 1), slots.start(end_us)) == (
                start_us,
                start_us,
                end_us,
            )


def test_purge_keeps_its_time_of_day_across_a_clock_change():
    daily = Retention("fact", 1, Unit.MONTH, minute_of_day=4 * 60, every_ms=86_400_000)
    applied_us = parse_time("2026-03-27T12:00Z")
    first_us = next_purge_us(daily, ZURICH, applied_us, 0)
    assert first_us == parse_time("2026-03-28T04:00+01:00")
    assert next_purge_us(daily, ZURICH, applied_us, first_us) == parse_time("2026-03-29T04:00+02:00")
    assert keep_from_us(daily, applied_us) == parse_time("2026-02-27T12:00Z")
    assert next_purge_us(Retention("fact", 1, Unit.DAY), UTC, applied_us, 0) == parse_time(
        "2026-03-27T13:00Z"
    )
