"""How Busboard connects to its Redis, and runs scripts there."""

import asyncio
from functools import cache
from importlib.resources import files
from typing import Any, cast

import redis
from redis.asyncio import BlockingConnectionPool, Redis, Sentinel
from redis.asyncio.sentinel import SentinelConnectionPool
from redis.exceptions import RedisError

from bus.limits import KIB
from bus.redis.sentinel import sentinel_address
from bus.redis.tls import split_tls

KEY_PREFIX = "busboard:"
# What a Redis that is down, restarting or out of memory raises.
REDIS_FAILURES = (RedisError, OSError)

# RESP2 keeps the shape of replies the same in every version of redis-py.
CONNECTION_OPTIONS: dict[str, Any] = {"protocol": 2, "socket_timeout": 10, "socket_connect_timeout": 2}
_LARGE_BYTES = 200_000
_MOST_KEPT = 64
# About a batch.
_READ_BYTES = 256 * KIB


class _Client(Redis):
    """Keeps its last connections at hand. A trip through the pool costs more than most commands do."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._kept: list[Any] = []
        # It hashes the script each time, and every Log registers its own.
        self.register_script = cache(self.register_script)  # type: ignore[method-assign]

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        pool: Any = self.connection_pool
        connection = self._kept.pop() if self._kept else None
        if connection is not None and not await connection.is_ready():
            await pool.release(connection)
            connection = None
        connection = connection or await pool.get_connection()
        try:
            await connection.send_packed_command(connection.pack_command(*args))
            return await self.parse_response(connection, args[0], **options)
        finally:
            if connection.is_connected and len(self._kept) < _MOST_KEPT:
                self._kept.append(connection)
            else:
                await pool.release(connection)


class _SentinelPool(SentinelConnectionPool, BlockingConnectionPool):  # type: ignore[misc]
    async def disconnect(self, inuse_connections: bool = True) -> None:
        await super().disconnect(inuse_connections)
        for sentinel in self.sentinel_manager.sentinels if inuse_connections else ():
            await sentinel.connection_pool.disconnect()


def open_redis(url: str) -> Redis:
    # The default pool raises when it is full; these wait.
    options, pool = (
        CONNECTION_OPTIONS | {"max_connections": 1024, "socket_read_size": _READ_BYTES},
        cast(Any, None),
    )
    if address := sentinel_address(url):
        sentinels = cast(Any, Sentinel)(address.sentinels, sentinel_kwargs=address.sentinel_options)
        pool = cast(Any, _SentinelPool)(address.name, sentinels, **address.primary_options, **options)
    else:
        url, tls = split_tls(url)
        pool = BlockingConnectionPool.from_url(url, **options, **tls)
    pool.connection_class = _direct(pool.connection_class)
    # Only its pool knows whether a connection still leads to Sentinel's primary.
    return (Redis if address else _Client).from_pool(pool)


def open_blocking_redis(url: str) -> redis.Redis:
    if address := sentinel_address(url):
        sentinels = cast(Any, redis.Sentinel)(address.sentinels, sentinel_kwargs=address.sentinel_options)
        return cast(
            redis.Redis, sentinels.master_for(address.name, **address.primary_options, **CONNECTION_OPTIONS)
        )
    url, tls = split_tls(url)
    return redis.Redis.from_url(url, **CONNECTION_OPTIONS, **tls)


def _direct(connection_class: Any) -> Any:
    class Direct(connection_class):
        async def is_ready(self) -> bool:
            """Redis may have closed it while it was idle."""
            try:
                return self.is_connected and not await self.can_read()
            except REDIS_FAILURES:
                return False

        def pack_command(self, *args: Any) -> Any:
            """hiredis would copy a script's batches twice. A command with views is packed without it."""
            if (
                args[0] == "EVALSHA"
                and sum([len(each) for each in args if type(each) is bytes]) > _LARGE_BYTES
            ):
                args = tuple([memoryview(each) if type(each) is bytes else each for each in args])
            return super().pack_command(*args)

        async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
            """redis-py sends in a task of its own, under a time limit. That of the reply covers the sending too."""
            if self.is_connected and not self._writer.is_closing():
                self._writer.writelines(command)
                return
            # Before Python 3.12, its wait_for can swallow a cancellation.
            task = asyncio.current_task()
            cancellations = task.cancelling() if task else 0
            await super().send_packed_command(command, check_health)
            if task and task.cancelling() > cancellations:
                await self.disconnect(nowait=True)  # or the next command would read this one's reply
                raise asyncio.CancelledError

    return Direct


def lua(package: str, name: str) -> str:
    return files(package).joinpath(f"{name}.lua").read_text(encoding="utf-8")
