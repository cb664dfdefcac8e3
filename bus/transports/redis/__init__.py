from bus.transports.base import BusKind
from bus.transports.redis.channels import REDIS_SYNTAX
from bus.transports.redis.options import OPTIONS, clean_options
from bus.transports.redis.transport import RedisTransport

REDIS = BusKind("redis", "Redis publish/subscribe", REDIS_SYNTAX, RedisTransport, OPTIONS, clean_options)
