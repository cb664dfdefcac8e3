from bus.log import Log
from portal.runtime.connections import shared_redis


def bus_log(bus_name: str) -> Log:
    return Log(shared_redis(), f"bus:{bus_name}")
