"""The settings of a broker that has one URL, a user and a password, and a scheme of its own for TLS."""

import ssl
from typing import NamedTuple

from bus.tls import client_context
from bus.transports.addresses import Address, parse_address
from bus.transports.base import Option, OptionError, Options
from bus.transports.tls import TLS_OPTIONS, check_tls, tls_context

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

    @property
    def names(self) -> tuple[str, str]:
        return self.plain, self.secure

    def _address(self, options: Options) -> Address:
        return parse_address(options["url"], {self.plain: self.plain_port, self.secure: self.secure_port})

    def clean(self, options: Options) -> dict[str, str]:
        """Moves credentials out of the URL, where they would be shown and exported."""
        address = self._address(options)
        login = {"user": address.user, "password": address.password}
        cleaned = {**options, "url": address.url} | {name: value for name, value in login.items() if value}
        check_tls(cleaned)
        if address.scheme == self.plain and any(cleaned.get(option.name) for option in TLS_OPTIONS):
            raise OptionError(
                "url",
                f"{address.url!r} does not use TLS, but a certificate is given; "
                f"begin it with {self.secure}://, or remove the certificate",
            )
        return cleaned

    def endpoint(self, options: Options) -> Endpoint:
        address = self._address(options)
        tls = (tls_context(options) or client_context()) if address.scheme == self.secure else None
        return Endpoint(address, tls, options.get("user") or None, options.get("password") or None)
