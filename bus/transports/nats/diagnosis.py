"""The ways in which a port may speak NATS."""

import asyncio
import re

from bus.tls import client_context
from bus.transports.addresses import Address
from bus.transports.base import Options
from bus.transports.nats.options import TLS_FIRST, addresses, is_tls_first
from bus.transports.probe import Way, probably_meant
from bus.transports.tls import tls_context

_has_tls = re.compile(rb'"tls_(?:required|available)": ?true').search


def _is_greeting(data: bytes) -> bool:
    return data.startswith(b"INFO ")


def _ways(address: Address) -> dict[str, Way]:
    def at(scheme: str) -> Address:
        return address._replace(scheme=scheme, path=address.path if scheme.startswith("ws") else "")

    first = f"{TLS_FIRST.name}: true"
    return {
        "first": Way(at("tls"), True, b"", _is_greeting, "NATS with the TLS handshake first", setting=first),
        "tls": Way(
            at("tls"),
            False,
            b"",
            lambda data: _is_greeting(data) and bool(_has_tls(data)),
            "NATS with TLS after its greeting",
        ),
        "nats": Way(
            at("nats"), False, b"", lambda data: _is_greeting(data) and not _has_tls(data), "NATS without TLS"
        ),
        "wss": Way(at("wss"), True, b"", _is_greeting, "NATS over WebSocket with TLS"),
        "ws": Way(at("ws"), False, b"", _is_greeting, "NATS over WebSocket without TLS"),
    }


async def diagnose(options: Options) -> str | None:
    tls = tls_context(options) or client_context()

    async def of(address: Address) -> str | None:
        ways = _ways(address)
        given = ways["first" if is_tls_first(options) else address.scheme]
        if given is ways["nats"]:  # it takes up TLS where the server asks
            given = given._replace(is_answer=_is_greeting)
        elif given is ways["first"]:
            ways = {
                name: way._replace(setting=way.setting or f"{TLS_FIRST.name}: false")
                for name, way in ways.items()
            }
        return await probably_meant(given, list(ways.values()), tls)

    return "; ".join(filter(None, await asyncio.gather(*map(of, addresses(options))))) or None
