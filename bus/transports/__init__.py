"""The kinds of bus. A new kind is one module or folder, and one entry in KINDS."""

from bus.transports.base import BusKind
from bus.transports.local import LOCAL
from bus.transports.mqtt import MQTT
from bus.transports.nats import NATS
from bus.transports.redis import REDIS
from bus.transports.rendezvous import RENDEZVOUS

KINDS: dict[str, BusKind] = {kind.name: kind for kind in (NATS, RENDEZVOUS, MQTT, REDIS, LOCAL)}
