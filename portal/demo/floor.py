"""Quotes, orders and service calls of an invented trading floor. No I/O; the time is passed in."""

import heapq
import itertools
from collections.abc import Callable
from random import Random
from typing import Any

import msgspec

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.message import Message
from bus.times import SECOND_US, format_time

# Invented instruments: desk, symbol, first price.
INSTRUMENTS = (
    ("equity", "ACME", 142.10),
    ("equity", "BOLT", 37.45),
    ("equity", "CRUX", 88.20),
    ("equity", "DUNE", 256.75),
    ("equity", "ECHO", 12.34),
    ("bond", "GOV10Y", 98.62),
    ("bond", "GOV2Y", 99.81),
)
# Each service's usual duration, in microseconds.
SERVICES = {"pricing": 35_000, "risk": 60_000, "booking": 90_000}
SLOW_SERVICE = "risk"
# It is slow from the 30th to the 55th second of every three minutes.
_SLOW_PERIOD_SECONDS, _SLOW_FROM_SECONDS, _SLOW_UNTIL_SECONDS = 180, 30, 55
# After a longer pause, such as a laptop's sleep, the floor carries on instead of catching up.
_LONGEST_CATCH_UP_US = 2 * SECOND_US

Event = Callable[[int], Message]


def _json(subject: str, reply: str | None = None, /, **fields: Any) -> Message:
    return Message(subject, msgspec.json.encode(fields), reply=reply, headers=(("source", "simulated"),))


class TradingFloor:
    def __init__(self, random: Random, now_us: int) -> None:
        self._random = random
        self._started_us = now_us
        self._prices = {symbol: price for _, symbol, price in INSTRUMENTS}
        self._ids = itertools.count(now_us // 1000)
        self._order = itertools.count()
        self._due: list[tuple[int, int, Event, float]] = []
        for event, per_second in ((self._quote, 16), (self._new_order, 1.5), (self._request, 4)):
            self._schedule(now_us, event, per_second)

    def advance(self, now_us: int) -> list[Message]:
        """The messages that fell due since the last call."""
        messages = []
        while self._due[0][0] <= now_us:
            due_us, _, event, per_second = heapq.heappop(self._due)
            due_us = max(due_us, now_us - _LONGEST_CATCH_UP_US)
            messages.append(event(due_us))
            if per_second:
                self._schedule(
                    due_us + int(self._random.expovariate(per_second) * SECOND_US), event, per_second
                )
        return messages

    def _schedule(self, due_us: int, event: Event, per_second: float = 0) -> None:
        heapq.heappush(self._due, (due_us, next(self._order), event, per_second))

    def _quote(self, now_us: int) -> Message:
        desk, symbol, first_price = self._random.choice(INSTRUMENTS)
        drift = (first_price - self._prices[symbol]) * 0.002
        price = self._prices[symbol] = self._prices[symbol] * self._random.gauss(1, 0.0004) + drift
        sizes = [self._random.randrange(1, 40) * 100 for _ in range(3)]
        fields = [
            Field("symbol", FieldType.STRING, symbol, 1),
            Field("bid", FieldType.F64, round(price - 0.01, 2), 2),
            Field("ask", FieldType.F64, round(price + 0.01, 2), 3),
            Field("size", FieldType.U32, sizes[0], 4),
            Field("firm", FieldType.BOOL, self._random.random() < 0.9, 5),
            Field("time", FieldType.DATETIME, now_us, 6),
            Field("depth", FieldType.I32ARRAY, sizes, 7),
            Field(
                "venue",
                FieldType.MSG,
                [
                    Field("name", FieldType.STRING, "SIMULATED"),
                    Field("host", FieldType.IPADDR32, "192.0.2.10"),
                ],
            ),
        ]
        return Message(f"demo.quotes.{desk}.{symbol}", encode(fields, "rendezvous"))

    def _new_order(self, now_us: int) -> Message:
        random = self._random
        desk, symbol, _ = random.choice(INSTRUMENTS)
        order = {
            "id": next(self._ids),
            "symbol": symbol,
            "side": random.choice(("buy", "sell")),
            "qty": random.randrange(1, 50) * 100,
            "price": round(self._prices[symbol], 2),
            "account": {"desk": desk, "book": f"{desk.upper()}-{random.randrange(1, 4)}"},
        }
        outcome = random.choices(("filled", "cancelled", "rejected"), (85, 12, 3))[0]
        done_us = now_us + int(random.uniform(0.3, 8) * SECOND_US)
        self._schedule(done_us, lambda _: _json(f"demo.orders.{outcome}", **order, status=outcome))
        return _json("demo.orders.new", **order, status="new")

    def _request(self, now_us: int) -> Message:
        random, call_id = self._random, next(self._ids)
        service, symbol = random.choice(list(SERVICES)), random.choice(INSTRUMENTS)[1]
        into_period = (now_us - self._started_us) // SECOND_US % _SLOW_PERIOD_SECONDS
        is_slow = service == SLOW_SERVICE and _SLOW_FROM_SECONDS <= into_period < _SLOW_UNTIL_SECONDS
        duration_us = int(SERVICES[service] * random.lognormvariate(0, 0.3) * (9 if is_slow else 1))
        ok = random.random() > (0.1 if is_slow else 0.01)
        inbox = f"_INBOX.demo.{call_id}"
        call = {"id": call_id, "service": service, "duration_us": duration_us, "ok": ok}
        self._schedule(
            now_us + duration_us,
            lambda _: _json(inbox, id=call_id, ok=ok, price=round(self._prices[symbol], 2)),
        )
        self._schedule(
            now_us + duration_us,
            lambda done_us: _json(f"demo.calls.{service}", **call, timestamp=format_time(done_us)),
        )
        return _json(f"demo.requests.{service}", inbox, id=call_id, symbol=symbol)
