"""The ways in which a port may speak MQTT."""

from bus.tls import client_context
from bus.transports.addresses import Address
from bus.transports.base import Options
from bus.transports.mqtt.client_ids import new_id, varied
from bus.transports.mqtt.options import SCHEMES
from bus.transports.mqtt.websocket import SUBPROTOCOL
from bus.transports.probe import Way, probably_meant
from bus.transports.tls import tls_context

_USUAL_PATH = "/mqtt"
_CONNACK = b"\x20"


def _way(address: Address) -> Way:
    # Version 3.1.1 with a clean session. A refusal of it is an answer too.
    client_id = new_id(varied("")).encode()
    body = b"\x00\x04MQTT\x04\x02\x00\x0a" + len(client_id).to_bytes(2) + client_id
    has_tls = address.scheme in (SCHEMES.secure, "wss")
    speaks = f"MQTT{' over WebSocket' * address.is_websocket} {'with' if has_tls else 'without'} TLS"
    hello = bytes([0x10, len(body)]) + body
    return Way(address, has_tls, hello, lambda data: data.startswith(_CONNACK), speaks, SUBPROTOCOL)


async def diagnose(options: Options) -> str | None:
    given = SCHEMES.endpoint(options).address
    paths = dict.fromkeys([given.path or _USUAL_PATH, _USUAL_PATH])
    others = [given._replace(scheme=scheme, path="") for scheme in (SCHEMES.secure, SCHEMES.plain)]
    others += [given._replace(scheme=scheme, path=path) for scheme in ("wss", "ws") for path in paths]
    return await probably_meant(
        _way(given), list(map(_way, others)), tls_context(options) or client_context()
    )
