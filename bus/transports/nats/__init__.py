from bus.subjects import Syntax
from bus.transports.base import CHOSEN_PATTERNS, BusKind, Footprint, Options
from bus.transports.nats import consumer_traffic
from bus.transports.nats.follower import NatsFollower
from bus.transports.nats.interest import is_harmful
from bus.transports.nats.options import OPTIONS, clean_options
from bus.transports.nats.transport import NatsTransport

NATS_SYNTAX = Syntax(
    # The server's own, such as $JS, $SYS and $KV; replies across gateways and accounts; inboxes with a
    # user's own prefix; and a JetStream API that an account has imported under another prefix.
    control=r"\$|_GR_\.|_R_\.|_INBOX|(?:[^.]+\.)+API\.(?:STREAM|CONSUMER|DIRECT)\.[A-Z]+(?:\.|$)"
)
_HARM = (
    "A JetStream worker that dies still gets jobs, which then wait or are lost; a request that nobody answers "
    "times out instead of failing at once; and all traffic is drawn across leaf links and gateways."
)


def _open(options: Options) -> NatsTransport:
    return NatsFollower(options) if CHOSEN_PATTERNS in options else NatsTransport(options)


NATS = BusKind(
    "nats",
    "NATS",
    NATS_SYNTAX,
    _open,
    OPTIONS,
    clean_options,
    Footprint(harm=_HARM, is_harmful=is_harmful),
    consumer_traffic.label,
)
