"""The log that a local bus is. An entry's watermark is when it was sent; subscribers give its messages their times."""

from redis.asyncio import Redis

from bus.limits import WIRE_BYTES
from bus.log.store import Log
from bus.times import SECOND_US

KEPT_US = 30 * SECOND_US


def wire_log(redis: Redis, bus_name: str) -> Log:
    return Log(redis, f"wire:{bus_name}", budget_bytes=WIRE_BYTES, max_age_us=KEPT_US)
