"""Keeping what was worked out from SQL for as long as its rows stay the same.

Asking the database again is cheap. Building queries and models, and whatever is made of those, is not. So a memo
notes the statements of its function with their bare rows, and compares those. It is never out of date, also within
a transaction, and needs no notice of a change.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from django.db import connection

from portal.core.db.connections import in_thread, one_moment

T = TypeVar("T")
R = TypeVar("R")
# By a statement's text: its SQL, its parameters and its rows.
_Answers = dict[str, tuple[str, Any, list[Any]]]


class _Reading:
    """Asks each statement once, and tells the memos that are being worked out."""

    def __init__(self) -> None:
        self.askers: list[_Answers] = []
        self._answers: _Answers = {}
        self._is_asking = False

    def rows(self, text: str, sql: str, params: Any) -> list[Any]:
        if text not in self._answers:
            self._is_asking = True
            try:
                with connection.cursor() as cursor:
                    cursor.execute(sql, params)
                    self._answers[text] = sql, params, cursor.fetchall()
            finally:
                self._is_asking = False
        for asker in self.askers:
            asker[text] = self._answers[text]
        return self._answers[text][2]

    def __call__(self, execute: Callable[..., T], sql: str, params: Any, many: bool, context: Any) -> T:
        if self.askers and not self._is_asking and sql.startswith("SELECT"):
            self.rows(f"{sql} {params!r}", sql, params)
        return execute(sql, params, many, context)


_current = ContextVar[_Reading | None]("reading", default=None)


@contextmanager
def one_reading() -> Iterator[_Reading]:
    """The memos within it see one moment, and share their questions. Nothing within it may write."""
    if reading := _current.get():
        yield reading
        return
    token = _current.set(reading := _Reading())
    try:
        with one_moment(), connection.execute_wrapper(reading):
            yield reading
    finally:
        _current.reset(token)


class Memo(Generic[T]):
    """For a function of SQL alone. All callers get the same result, so none may change it."""

    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read
        self._kept: tuple[_Answers, T] | None = None

    def __call__(self) -> T:
        with one_reading() as reading:
            kept = self._kept
            if kept and all(reading.rows(text, *each[:2]) == each[2] for text, each in kept[0].items()):
                return kept[1]
            answers: _Answers = {}
            reading.askers.append(answers)
            try:
                result = self._read()
            finally:
                reading.askers.pop()
            self._kept = (answers, result) if answers else None
            return result


class Speculation(Generic[T]):
    """Works on what was read the last time while it reads again, and starts over if that has changed."""

    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read
        self._last: T | None = None

    async def __call__(self, work: Callable[[T], Awaitable[R]]) -> R:
        if (last := self._last) is None:
            current = await in_thread(self._read)
        else:
            result, current = await asyncio.gather(work(last), in_thread(self._read))
            if current == last:
                return result
        self._last = current
        return await work(current)
