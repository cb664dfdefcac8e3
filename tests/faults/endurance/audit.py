"""Reads two logs straight from Redis, and works out in plain Python what Busboard should have made of them."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from bus.log import Gap, Log, Position, Tail
from bus.log.messages import mark_of, messages_of
from bus.redis.client import REDIS_FAILURES, open_redis
from cep.columns import Column, ColumnType
from cep.row_batches import rows_of
from tests.faults.endurance import floor

SLOT_US = 5_000_000
_CALL_COLUMNS = tuple(
    Column(name, ColumnType(kind))
    for name, kind in {"id": "long", "service": "string", "duration_us": "long", "ok": "boolean"}.items()
)


def _chained(digest, number):
    """Depends on the order, and on every number."""
    return (digest * 1_000_003 + number) % (2**61 - 1)


@dataclass
class Findings:
    problems: list = field(default_factory=list)
    subjects: Counter = field(default_factory=Counter)
    last_number: int = -1
    # Numbers that never reached the log, and at how many places.
    missing: int = 0
    holes: int = 0
    slow_calls: int = 0
    logged_calls: int = 0
    streamed_calls: int = 0
    open_orders: set = field(default_factory=set)
    quote_sizes: dict = field(default_factory=dict)
    # Calls, successes and total duration, by service and slot.
    slots: dict = field(default_factory=dict)


class Audit:
    def __init__(self):
        self.findings = Findings()
        self._slots = defaultdict(lambda: [0, 0, 0])
        self._is_marked = False

    def take_messages(self, entry):
        found = self.findings
        if mark_of(entry):
            self._is_marked = True
        messages = messages_of(entry)
        found.subjects.update(each.subject for each in messages)
        for number in map(floor.number_of, messages):
            if number != found.last_number + 1:
                self._note_hole(number)
            found.last_number, self._is_marked, digit = number, False, number % 10
            if digit == floor.ORDER:
                order_id, is_new = floor.order_of(number)
                (found.open_orders.add if is_new else found.open_orders.discard)(order_id)
            elif digit in floor.QUOTES:
                found.quote_sizes[floor.symbol_of(number)] = number
            else:
                found.logged_calls = _chained(found.logged_calls, number)

    def _note_hole(self, number):
        found = self.findings
        if number <= found.last_number:
            found.problems.append(f"message {number} came after {found.last_number}")
            return
        found.missing, found.holes = found.missing + number - found.last_number - 1, found.holes + 1
        if not self._is_marked:
            found.problems.append(
                f"no mark tells of the messages from {found.last_number + 1} up to {number}"
            )

    def take_calls(self, entry):
        found = self.findings
        for time_us, (number, service, duration_us, ok) in zip(*rows_of(entry, _CALL_COLUMNS), strict=True):
            found.streamed_calls = _chained(found.streamed_calls, number)
            found.slow_calls += service == "risk" and duration_us > 250_000
            slot = self._slots[service, time_us - time_us % SLOT_US]
            slot[0] += 1
            slot[1] += ok
            slot[2] += duration_us

    async def follow(self, log, take, stopping):
        tail = Tail(log, Position(0, 0, 1))
        while True:
            is_last = stopping.is_set()
            try:
                items = await tail.read()
            except REDIS_FAILURES:
                await asyncio.sleep(0.2)
                continue
            for item in items:
                if isinstance(item, Gap):
                    self.findings.problems.append(f"the audit missed part of {log.entries_key}: {item}")
                else:
                    take(item)
            if tail.is_caught_up:
                if is_last:
                    return
                await asyncio.sleep(0.2)


def run(pipe, redis_url, calls_log, stopping):
    """Sends its findings once `stopping` is set, and it has read both logs to their ends."""
    audit = Audit()

    async def follow_both():
        async with open_redis(redis_url) as redis:
            await asyncio.gather(
                audit.follow(Log(redis, f"bus:{floor.BUS}"), audit.take_messages, stopping),
                audit.follow(Log(redis, calls_log), audit.take_calls, stopping),
            )

    asyncio.run(follow_both())
    audit.findings.slots = dict(audit._slots)
    pipe.send(audit.findings)
