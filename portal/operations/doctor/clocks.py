"""Messages are stamped by the workers' clocks, and windows, holds and silences are judged by them."""

from collections.abc import Iterator

from django.db import connection

from bus.times import SECOND_US, now_us
from portal.core.db.connections import blocking_redis
from portal.core.installation import host_name
from portal.operations.doctor.findings import Finding, failure, passed, warning
from portal.runtime.capacity.presence import certainly_ahead_us, live_processes, redis_clock

_WARNING_US = SECOND_US // 4
_FAILURE_US = 2 * SECOND_US


def compare_clocks(host: str, other: str, ahead_us: int) -> Finding:
    if abs(ahead_us) < _WARNING_US:
        return passed("clock", f"The clock of {host} agrees with {other}'s.")
    side = "ahead of" if ahead_us > 0 else "behind"
    text = f"The clock of {host} is {abs(ahead_us) / SECOND_US:,.1f} s {side} {other}'s."
    advice = "Keep both machines' time by NTP, with chrony or systemd-timesyncd."
    return (failure if abs(ahead_us) >= _FAILURE_US else warning)("clock", text, advice)


def _ahead_of_postgresql_us() -> int:
    with connection.cursor() as cursor:
        before_us = now_us()
        cursor.execute("SELECT extract(epoch FROM clock_timestamp())")
        return certainly_ahead_us(before_us, int(cursor.fetchone()[0] * SECOND_US), now_us())


def check_clocks(*, has_redis: bool, has_database: bool) -> Iterator[Finding]:
    if has_database and connection.vendor == "postgresql":
        yield compare_clocks(host_name(), "PostgreSQL", _ahead_of_postgresql_us())
    if has_redis:
        ahead_us = {each.host: each.ahead_us for each in live_processes(blocking_redis())}
        ahead_us[host_name()] = redis_clock(blocking_redis())[1]
        yield from (compare_clocks(host, "Redis", ahead_us[host]) for host in sorted(ahead_us))
