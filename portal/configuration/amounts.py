"""Counting what a change would lose, where Redis holds it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from django.conf import settings

from bus.redis.client import REDIS_FAILURES
from bus.text.counts import counted
from portal.configuration.plans import Loss
from portal.core import installation
from portal.core.db.connections import shared_redis

T = TypeVar("T")


def from_redis(read: Callable[[], Awaitable[T]]) -> T | None:
    """None while Redis is away. It has a loop of its own, since a long count would hold up the web process's."""

    async def run() -> T:
        async with shared_redis():
            return await read()

    try:
        return asyncio.run(run()) if settings.REDIS_URL else None
    except REDIS_FAILURES:
        return None


def loss(target: str, amount: int | None, noun: str, rest: str = "") -> list[Loss]:
    """Of an `amount` that may be none at all, or unknown."""
    if amount is None and (settings.REDIS_URL or installation.has_run()):
        return [Loss(target, f"any {noun}s{rest} (Redis does not answer, so they were not counted)")]
    return [Loss(target, counted(amount, noun) + rest, amount)] if amount else []
