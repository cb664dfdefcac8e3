from bus.subjects import DOTTED
from bus.transports.base import BusKind
from bus.transports.nats.options import OPTIONS, clean_options
from bus.transports.nats.transport import NatsTransport

NATS = BusKind("nats", "NATS", DOTTED, NatsTransport, OPTIONS, clean_options)
