"""Who a request is from, when it comes through proxies."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any

from bus.errors import BusboardError

_VARIABLE = "BUSBOARD_TRUSTED_PROXIES"


@cache
def trusted_networks() -> list[IPv4Network | IPv6Network]:
    try:
        return [
            ip_network(each, strict=False) for each in os.environ.get(_VARIABLE, "").replace(",", " ").split()
        ]
    except ValueError as error:
        raise BusboardError(f"{_VARIABLE}: {error}; write it like 127.0.0.1, 10.0.0.0/8") from None


def _is_among(address: str, networks: Iterable[IPv4Network | IPv6Network]) -> bool:
    with suppress(ValueError):
        return any(ip_address(address) in network for network in networks)
    return False


def client_address(meta: Mapping[str, Any]) -> str:
    """Anybody can begin an X-Forwarded-For header, so it is believed only as far back as trusted proxies wrote it."""
    address: str = meta.get("REMOTE_ADDR", "")
    forwarded = meta.get("HTTP_X_FORWARDED_FOR", "").replace(",", " ").split()
    while forwarded and _is_among(address, trusted_networks()):
        address = forwarded.pop()
    return address
