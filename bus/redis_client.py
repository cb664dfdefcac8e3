"""How Busboard connects to its Redis, and runs scripts there."""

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
    return Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=256, **CONNECTION_OPTIONS))


def lua(package: str, name: str) -> str:
    return files(package).joinpath(f"{name}.lua").read_text(encoding="utf-8")
