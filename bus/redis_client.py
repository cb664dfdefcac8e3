"""How Busboard connects to its Redis, and runs scripts there."""

import asyncio
from importlib.resources import files
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

KEY_PREFIX = "busboard:"
# What a Redis that is down, restarting or out of memory raises.
REDIS_FAILURES = (RedisError, OSError)

# RESP2 keeps the shape of replies the same in every version of redis-py.
CONNECTION_OPTIONS: dict[str, Any] = {"protocol": 2, "socket_timeout": 10, "socket_connect_timeout": 2}


def open_redis(url: str) -> Redis:
    # The default pool raises when it is full; this one waits.
    pool = BlockingConnectionPool.from_url(url, max_connections=1024, **CONNECTION_OPTIONS)
    pool.connection_class = _cancellable(pool.connection_class)
    return Redis.from_pool(pool)


def _cancellable(connection_class: Any) -> Any:
    """redis-py sends inside wait_for, which before Python 3.12 can swallow its task's cancellation."""

    class Cancellable(connection_class):
        async def send_packed_command(self, *args: Any, **kwargs: Any) -> None:
            task = asyncio.current_task()
            cancellations = task.cancelling() if task else 0
            await super().send_packed_command(*args, **kwargs)
            if task and task.cancelling() > cancellations:
                await self.disconnect(nowait=True)  # or the next command would read this one's reply
                raise asyncio.CancelledError

    return Cancellable


def lua(package: str, name: str) -> str:
    return files(package).joinpath(f"{name}.lua").read_text(encoding="utf-8")
