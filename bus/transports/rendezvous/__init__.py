"""TIBCO Rendezvous, through a daemon's TCP protocol. docs/rendezvous.md says what has been proven."""

from collections.abc import Callable

from bus.transports.base import BusKind, Words
from bus.transports.capabilities import Handover, NativeTools, PayloadFormat, Requests
from bus.transports.rendezvous.bodies import append_text, as_body, split_text
from bus.transports.rendezvous.network import Network
from bus.transports.rendezvous.options import OPTIONS, clean_options
from bus.transports.rendezvous.subjects import RENDEZVOUS_SYNTAX
from bus.transports.rendezvous.text_form import listener_line, listening_line, sender_line
from bus.transports.rendezvous.transport import RendezvousTransport


async def _serve(
    port: int, status_seconds: float, on_ready: Callable[[], None], report: Callable[[str], None]
) -> None:
    from bus.transports.rendezvous.daemon.server import serve  # only one command needs it

    await serve(port, status_seconds, on_ready, report)


RENDEZVOUS = BusKind(
    "rendezvous",
    "TIBCO Rendezvous",
    RENDEZVOUS_SYNTAX,
    RendezvousTransport,
    OPTIONS,
    clean_options,
    words=Words(broker="Rendezvous"),
    has_headers=False,
    requests=Requests(ask_own_inbox=RendezvousTransport.request),
    payload_format=PayloadFormat("rendezvous", as_body, append_text, split_text),
    handover=Handover(),
    daemons=Network,
    native_tools=NativeTools(listening_line, listener_line, sender_line, _serve),
)
