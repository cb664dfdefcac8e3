from bus.transports.base import BusKind, Footprint, Words
from bus.transports.capabilities import Handover, Requests
from bus.transports.redis.channels import REDIS_SYNTAX
from bus.transports.redis.options import OPTIONS, SCHEMES, clean_options
from bus.transports.redis.transport import RedisTransport

_FOOTPRINT = Footprint(
    always="Where Busboard subscribes, it counts among the receivers that PUBLISH reports."
)
REDIS = BusKind(
    "redis",
    "Redis publish/subscribe",
    REDIS_SYNTAX,
    RedisTransport,
    OPTIONS,
    clean_options,
    words=Words("channel", "channels", "Redis"),
    schemes=SCHEMES.names,
    footprint=_FOOTPRINT,
    has_headers=False,
    handover=Handover(),
    requests=Requests(carries_reply=False),
)
