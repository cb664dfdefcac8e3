"""This process's ways to Redis and SQL."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import redis
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection
from redis.asyncio import Redis

from bus.redis_client import open_blocking_redis, open_redis

P = ParamSpec("P")
T = TypeVar("T")

_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, Redis] = WeakKeyDictionary()
# Each stays connected to the database, since connecting costs more than most work does.
_threads = ThreadPoolExecutor(8, "sql")


def shared_redis() -> Redis:
    """The running event loop's client."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        _clients[loop] = open_redis(settings.REDIS_URL)
    return _clients[loop]


@cache
def blocking_redis() -> redis.Redis:
    return open_blocking_redis(settings.REDIS_URL)


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Keeps SQL and other slow work off the event loop."""

    def run() -> T:
        if connection.connection is not None and not connection.is_usable():
            connection.close()  # the server has restarted since
        return function(*args, **kwargs)

    return await sync_to_async(run, thread_sensitive=False, executor=_threads)()
