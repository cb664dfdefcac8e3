"""Pairing the messages of two lists, in bounded memory."""

import math
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import msgspec

from bus.codecs import UNBOUND
from bus.comparison.messages import ComparedMessage, Difference, Kind
from bus.comparison.rules import Rules
from bus.limits import MIB
from bus.message import Message

# How far ahead a counterpart is looked for.
WINDOW_MESSAGES = 1000
WINDOW_BYTES = 8 * MIB

# Two messages on one subject always cost less as a pair. On two subjects, they must have much in common.
_ALONE_COST, _OTHER_SUBJECT_COST = 0.8, 1.0
_DRIFT = 8

_unpack = msgspec.msgpack.Decoder(Message).decode


class Pair(NamedTuple):
    """Indexes from 0. A message without a counterpart has None there, and one difference that says so."""

    a: int | None
    b: int | None
    differences: list[Difference]


def compare_lists(a: Iterable[Message], b: Iterable[Message], rules: Rules) -> Iterator[Pair]:
    """Every message is in one pair. Those that are the same have no differences."""
    first, second = (
        (ComparedMessage(message, rules, index) for index, message in enumerate(side)) for side in (a, b)
    )
    return _in_any_order(first, second, rules) if rules.ignore_message_order else _in_order(first, second)


def _pair(a: ComparedMessage | None, b: ComparedMessage | None) -> Pair:
    if a and b:
        return Pair(a.index, b.index, a.differences(b))
    texts = [
        f"{side.message.subject} {UNBOUND.preview(side.message).text}".rstrip() if side else None
        for side in (a, b)
    ]
    alone = Difference("", Kind.REMOVED if a else Kind.ADDED, texts[0], texts[1])
    return Pair(a.index if a else None, b.index if b else None, [alone])


class _Window(deque[ComparedMessage]):
    def __init__(self, messages: Iterator[ComparedMessage]) -> None:
        super().__init__()
        self._messages, self._bytes = messages, 0
        self.reaches_end = False

    def fill(self, count: int) -> None:
        while len(self) < count and (len(self) < 2 or self._bytes < WINDOW_BYTES) and not self.reaches_end:
            if (following := next(self._messages, None)) is None:
                self.reaches_end = True
            else:
                self.append(following)
                self._bytes += len(following.message.payload)

    def take(self) -> ComparedMessage:
        self._bytes -= len(self[0].message.payload)
        return self.popleft()


def _in_order(first: Iterator[ComparedMessage], second: Iterator[ComparedMessage]) -> Iterator[Pair]:
    a, b = _Window(first), _Window(second)
    while True:
        a.fill(1)
        b.fill(1)
        if not a and not b:
            return
        if not a or not b:
            yield _pair(a.take() if a else None, b.take() if b else None)
        elif not a[0].differences(b[0]):
            yield Pair(a.take().index, b.take().index, [])
        else:
            a.fill(WINDOW_MESSAGES)
            b.fill(WINDOW_MESSAGES)
            twins = _nearest_twins(a, b)
            a_count, b_count = twins or (len(a), len(b))
            steps = _align(list(islice(a, a_count)), list(islice(b, b_count)))
            if twins is None and not (a.reaches_end and b.reaches_end):
                # The later steps may look different once more has been read.
                steps = steps[: len(steps) // 2 + 1]
            for takes_a, takes_b in steps:
                yield _pair(a.take() if takes_a else None, b.take() if takes_b else None)


def _nearest_twins(a: _Window, b: _Window) -> tuple[int, int] | None:
    """The places of the first two messages that are the same."""
    seen_a: dict[int, list[tuple[int, ComparedMessage]]] = {}
    seen_b: dict[int, list[tuple[int, ComparedMessage]]] = {}
    for place in range(max(len(a), len(b))):
        if place < len(b):
            seen_b.setdefault(b[place].digest.key, []).append((place, b[place]))
        if place < len(a):
            one = a[place]
            seen_a.setdefault(one.digest.key, []).append((place, one))
            for other_place, other in seen_b.get(one.digest.key, ()):
                if _are_twins(one, other):
                    return place, other_place
        if place < len(b):
            other = b[place]
            for one_place, one in seen_a.get(other.digest.key, ()):
                if _are_twins(one, other):
                    return one_place, place
    return None


def _are_twins(a: ComparedMessage, b: ComparedMessage) -> bool:
    return a.digest.may_equal(b.digest) and not a.differences(b)


def _align(a: list[ComparedMessage], b: list[ComparedMessage]) -> list[tuple[bool, bool]]:
    """The cheapest steps through both, as in an edit distance. Each takes a message of a, of b or of both."""
    surplus = len(b) - len(a)
    best = {(0, 0): (0.0, 0, 0)}
    for i in range(len(a) + 1):
        for j in range(max(0, i + min(0, surplus) - _DRIFT), min(len(b), i + max(0, surplus) + _DRIFT) + 1):
            if i or j:
                costs = [
                    (_ALONE_COST, 1, 0),
                    (_ALONE_COST, 0, 1),
                    (_cost(a[i - 1], b[j - 1]) if i and j else 0, 1, 1),
                ]
                best[i, j] = min(
                    (best.get((i - down, j - across), (math.inf,))[0] + cost, down, across)
                    for cost, down, across in costs
                )
    steps, i, j = [], len(a), len(b)
    while i or j:
        _, down, across = best[i, j]
        steps.append((bool(down), bool(across)))
        i, j = i - down, j - across
    return steps[::-1]


def _cost(a: ComparedMessage, b: ComparedMessage) -> float:
    has_other_subject = a.rules.compare_subjects and a.message.subject != b.message.subject
    return a.digest.distance(b.digest) + _OTHER_SUBJECT_COST * has_other_subject


def _in_any_order(
    first: Iterator[ComparedMessage], second: Iterator[ComparedMessage], rules: Rules
) -> Iterator[Pair]:
    """Both lists go to a temporary file. Twins come first, and the rest is aligned subject by subject."""
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        for table, side in (("a", first), ("b", second)):
            database.execute(
                f"CREATE TABLE {table} (place INTEGER PRIMARY KEY, key, total, slack, subject, message)"
            )
            database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", map(_row, side))
            database.execute(f"CREATE INDEX {table}_digest ON {table} (key, total)")
        database.execute("CREATE TABLE paired (place INTEGER PRIMARY KEY)")
        # Taking the lowest that fits leaves the higher ones for those that need them.
        for place, key, total, slack, packed in database.execute(
            "SELECT place, key, total, slack, message FROM a ORDER BY key, total, place"
        ):
            one = ComparedMessage(_unpack(packed), rules)
            query = (
                "SELECT place, message FROM b WHERE key = ? AND total BETWEEN ? AND ? ORDER BY total, place"
            )
            with closing(database.execute(query, (key, total - slack, total + slack))) as rows:
                twin = next(
                    (at for at, other in rows if not one.differences(ComparedMessage(_unpack(other), rules))),
                    None,
                )
            if twin is not None:
                database.execute("DELETE FROM b WHERE place = ?", (twin,))
                database.execute("INSERT INTO paired VALUES (?)", (place,))
                yield Pair(place, twin, [])

        def left_in(source: str) -> Iterator[ComparedMessage]:
            rows = database.execute(f"SELECT place, message FROM {source} ORDER BY subject, place")
            return (ComparedMessage(_unpack(packed), rules, place) for place, packed in rows)

        yield from _in_order(left_in("a WHERE place NOT IN paired"), left_in("b"))


def _row(one: ComparedMessage) -> tuple[int, int, float, float, str, bytes]:
    digest, subject = one.digest, one.message.subject if one.rules.compare_subjects else ""
    return one.index, digest.key, digest.total, digest.slack, subject, msgspec.msgpack.encode(one.message)
