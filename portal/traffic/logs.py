from redis.asyncio import Redis

from bus.log import Log
from portal.runtime.connections import shared_redis


def bus_log(bus_name: str, redis: Redis | None = None) -> Log:
    return Log(redis or shared_redis(), f"bus:{bus_name}")
