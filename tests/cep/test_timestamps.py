from hypothesis import given, settings
from hypothesis import strategies as st

from bus.times import to_datetime
from cep.columns import Rows
from cep.timestamps import MAX_FUTURE_US, TimestampPolicy

BY_COLUMN = TimestampPolicy("column", 0, lateness_us=10)


def dated(*times):
    return Rows(
        [200] * len(times), [(None if time_us is None else to_datetime(time_us),) for time_us in times]
    )


def test_late_future_and_timeless_rows_are_set_aside():
    stamped = BY_COLUMN.stamp(dated(100, 90, 89, None, 200 + MAX_FUTURE_US + 1, 95), 0, now_us=200)
    assert (stamped.rows.times, stamped.watermark_us) == ([100, 90, 95], 90)
    assert [reason.split()[0] for _, reason in stamped.set_aside] == ["late:", "its", "more"]


def test_a_fast_clock_moves_the_time_no_further_than_its_arrival():
    stamped = BY_COLUMN.stamp(dated(320, 199, 195), 0, now_us=9000)
    assert (stamped.rows.times, stamped.watermark_us) == ([320, 199, 195], 190)


def test_a_querys_result_may_name_a_much_later_time():
    later_us = 1000 + MAX_FUTURE_US
    assert BY_COLUMN.stamp(dated(320), 0, 2 * later_us, are_results=True).watermark_us == 190
    assert BY_COLUMN.stamp(dated(later_us), 0, 2 * later_us, are_results=True).watermark_us == later_us - 10


def test_adapters_row_is_never_late_but_takes_the_streams_time():
    stamped = TimestampPolicy("adapter").stamp(Rows([5, 12, 11], [(1,), (2,), (3,)]), 10, now_us=99)
    assert (stamped.rows.times, stamped.watermark_us, stamped.set_aside) == ([10, 12, 12], 12, [])


def test_servers_time_overrides_the_adapters():
    assert TimestampPolicy("server").stamp(Rows([5], [(1,)]), 10, now_us=99).rows.times == [99]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 60), max_size=20), st.integers(0, 20))
def test_outcome_does_not_depend_on_where_a_batch_ends(times, cut):
    whole = BY_COLUMN.stamp(dated(*times), 0, 100)
    first = BY_COLUMN.stamp(dated(*times[:cut]), 0, 100)
    second = BY_COLUMN.stamp(dated(*times[cut:]), first.watermark_us, 100)
    assert (first.rows.times + second.rows.times, second.watermark_us) == (
        whole.rows.times,
        whole.watermark_us,
    )
