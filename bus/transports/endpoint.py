"""The settings of a broker that has one URL, a user and a password, and a scheme of its own for TLS."""

import ssl
from typing import NamedTuple

from bus.tls import client_context
from bus.transports.addresses import WEBSOCKET_PORTS, Address, parse_address
from bus.transports.base import Option, Options
from bus.transports.tls import check_tls, refuse_certificates, tls_context

LOGIN_OPTIONS = (
    Option("user", "User", section="Login"),
    Option("password", "Password", secret=True, section="Login"),
)


class Endpoint(NamedTuple):
    address: Address
    tls: ssl.SSLContext | None
    user: str | None
    password: str | None


class Schemes(NamedTuple):
    plain: str
    plain_port: int
    secure: str
    secure_port: int
    has_websocket: bool = False

    @property
    def _ports(self) -> dict[str, int]:
        own = {self.plain: self.plain_port, self.secure: self.secure_port}
        return own | WEBSOCKET_PORTS if self.has_websocket else own

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._ports)

    def _address(self, options: Options) -> Address:
        return parse_address(options["url"], self._ports)

    def clean(self, options: Options) -> dict[str, str]:
        """Moves credentials out of the URL, where they would be shown and exported."""
        address = self._address(options)
        login = {"user": address.user, "password": address.password}
        cleaned = {**options, "url": address.url} | {name: value for name, value in login.items() if value}
        check_tls(cleaned)
        if address.scheme in (self.plain, "ws"):
            refuse_certificates(cleaned, address.url, "wss" if address.is_websocket else self.secure)
        return cleaned

    def endpoint(self, options: Options) -> Endpoint:
        address = self._address(options)
        tls = (tls_context(options) or client_context()) if address.scheme in (self.secure, "wss") else None
        return Endpoint(address, tls, options.get("user") or None, options.get("password") or None)
