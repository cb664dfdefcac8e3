"""Brokers' addresses as people type them."""

import os
import re
import ssl
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from bus.redaction import without_secrets
from bus.transports.base import OptionError

# Credentials run to the last @, since a password may hold any of the characters that end a URL's host.
_PARTS = re.compile(r"(?:([\w+.-]+)://)?(?:(.*)@)?(.*)", re.DOTALL)
WEBSOCKET_PORTS = {"ws": 80, "wss": 443}


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    user: str | None
    password: str | None
    # Only a WebSocket has one.
    path: str = ""

    @property
    def is_websocket(self) -> bool:
        return self.scheme in WEBSOCKET_PORTS

    @property
    def url(self) -> str:
        """Without the credentials, so that it can be stored and shown."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.path}"


def parse_address(text: str, default_ports: Mapping[str, int]) -> Address:
    """`default_ports` names the allowed schemes; the first is assumed when `text` has none."""
    usual = next(iter(default_ports))
    scheme, login, rest = _PARTS.findall(text.strip())[0]
    shown = (f"{scheme}://" if scheme else "") + rest.partition("?")[0]
    example = f"write it like {usual}://broker:{default_ports[usual]}"
    scheme = scheme.lower() or usual
    if scheme not in default_ports:
        raise OptionError("url", f"{shown!r} does not begin with {' or '.join(default_ports)}; {example}")
    try:
        parts = urlsplit(f"{scheme}://{rest}")
        host, port = parts.hostname, parts.port
    except ValueError:
        raise OptionError("url", f"{shown!r} has no valid host and port; {example}") from None
    if not host or any(character.isspace() for character in host):
        raise OptionError("url", f"{shown!r} names no host; {example}")
    user, password = (unquote(part) if part else None for part in login.partition(":")[::2])
    path = ""
    if scheme in WEBSOCKET_PORTS:
        if parts.query or parts.fragment:
            # It would be shown and exported with the address.
            raise OptionError(
                "url", "it goes on after its path; remove that, and give a login in its own settings"
            )
        path = quote(parts.path, "/%:+=;!$&'()*", errors="replace") if parts.path != "/" else ""
    return Address(scheme, host, port or default_ports[scheme], user, password, path)


def failure_text(error: BaseException) -> str:
    """Why a connection failed, in words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); check the host name and the CA certificate"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error}); check the client certificate"
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, OSError) and error.errno:
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    return without_secrets(str(error)) or type(error).__name__
