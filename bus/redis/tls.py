"""The TLS settings in REDIS_URL. redis-py takes no context, so it gets the settings of bus.tls's."""

import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from bus.errors import BusboardError
from bus.tls import FLAGS_OFF, FLAGS_ON

_TEXTS = (
    "ssl_ca_certs",
    "ssl_ca_path",
    "ssl_ca_data",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_password",
    "ssl_ciphers",
)
_ALWAYS = {"ssl_cert_reqs": ("required", "cert_required"), "ssl_check_hostname": ("true", "yes", "1")}


def tls_options(query: Mapping[str, str]) -> dict[str, Any]:
    """From the parameters that begin with ssl_."""
    options: dict[str, Any] = {
        "ssl_cert_reqs": ssl.CERT_REQUIRED,
        "ssl_check_hostname": True,
        "ssl_include_verify_flags": [FLAGS_ON],
        "ssl_exclude_verify_flags": [FLAGS_OFF],
    }
    for name, value in query.items():
        if name in _TEXTS:
            options[name] = value
        elif name == "ssl_min_version" and value.isdecimal():
            options[name] = int(value)
        elif name.startswith("ssl_") and value.lower() not in _ALWAYS.get(name, ()):
            raise BusboardError(
                f"REDIS_URL sets {name}, but Busboard always verifies the server's certificate and name; "
                "remove it, and name a private CA with ?ssl_ca_certs=/path/to/ca.pem"
            )
    return options


def split_tls(url: str) -> tuple[str, dict[str, Any]]:
    """The URL without its TLS settings, which would override any that are passed beside it, and those."""
    if not url.lower().startswith("rediss://"):
        return url, {}
    address, _, query = url.partition("?")
    given = dict(parse_qsl(query))
    rest = urlencode({name: value for name, value in given.items() if not name.startswith("ssl_")})
    return f"{address}?{rest}" if rest else address, tls_options(given)
