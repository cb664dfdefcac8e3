"""This process's ways to Redis and SQL."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import redis
from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async
from django.conf import settings
from redis.asyncio import Redis

from bus.redis_client import CONNECTION_OPTIONS, open_redis

P = ParamSpec("P")
T = TypeVar("T")

_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, Redis] = WeakKeyDictionary()


def shared_redis() -> Redis:
    """The running event loop's client."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        _clients[loop] = open_redis(settings.REDIS_URL)
    return _clients[loop]


@cache
def blocking_redis() -> redis.Redis:
    return redis.Redis.from_url(settings.REDIS_URL, **CONNECTION_OPTIONS)


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Keeps SQL and other slow work off the event loop."""
    # The pool's threads stay connected to SQLite, which reads the whole schema for each new connection.
    is_sqlite = settings.DATABASES["default"]["ENGINE"].endswith("sqlite3")
    to_async = sync_to_async if is_sqlite else database_sync_to_async
    result: T = await to_async(function, thread_sensitive=False)(*args, **kwargs)
    return result
