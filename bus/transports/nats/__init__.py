from bus.subjects import Syntax
from bus.transports.base import BusKind
from bus.transports.nats.options import OPTIONS, clean_options
from bus.transports.nats.transport import NatsTransport

NATS_SYNTAX = Syntax(
    # The server's own, such as $JS, $SYS and $KV; replies across gateways and accounts; inboxes with a
    # user's own prefix; and a JetStream API that an account has imported under another prefix.
    control=r"\$|_GR_\.|_R_\.|_INBOX|(?:[^.]+\.)+API\.(?:STREAM|CONSUMER|DIRECT)\.[A-Z]+(?:\.|$)"
)
NATS = BusKind("nats", "NATS", NATS_SYNTAX, NatsTransport, OPTIONS, clean_options)
