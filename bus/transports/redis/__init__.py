from bus.transports.base import BusKind, Footprint
from bus.transports.redis.channels import REDIS_SYNTAX
from bus.transports.redis.options import OPTIONS, clean_options
from bus.transports.redis.transport import RedisTransport

_FOOTPRINT = Footprint(
    always="Where Busboard subscribes, it counts among the receivers that PUBLISH reports."
)
REDIS = BusKind(
    "redis", "Redis publish/subscribe", REDIS_SYNTAX, RedisTransport, OPTIONS, clean_options, _FOOTPRINT
)
