"""A bus's deliveries and acknowledgements. In a log of their own, nothing can take them for publications."""

from bus.log import Log
from bus.log.store import LOG_BYTES
from portal.runtime.connections import shared_redis

DELIVERIES_BYTES = LOG_BYTES // 8


def deliveries_log(bus_name: str) -> Log:
    return Log(shared_redis(), f"bus:{bus_name}:deliveries", budget_bytes=DELIVERIES_BYTES)
