"""TIBCO Rendezvous, through a daemon's TCP protocol. docs/rendezvous.md says what has been proven."""

from bus.transports.base import BusKind
from bus.transports.rendezvous.options import OPTIONS, clean_options
from bus.transports.rendezvous.subjects import RENDEZVOUS_SYNTAX
from bus.transports.rendezvous.transport import RendezvousTransport

RENDEZVOUS = BusKind(
    "rendezvous", "TIBCO Rendezvous", RENDEZVOUS_SYNTAX, RendezvousTransport, OPTIONS, clean_options
)
