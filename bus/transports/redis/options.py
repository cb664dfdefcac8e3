"""A Redis bus's settings."""

from bus.transports.base import Option, OptionError, Options
from bus.transports.endpoint import LOGIN_OPTIONS, Schemes
from bus.transports.tls import TLS_OPTIONS

SCHEMES = Schemes("redis", 6379, "rediss", 6379)

OPTIONS = (
    Option(
        "url",
        "Server",
        "Such as redis://cache:6379, or rediss://… for TLS. Channels are the same in every database.",
        required=True,
        address=True,
    ),
    *LOGIN_OPTIONS,
    *TLS_OPTIONS,
)


def clean_options(options: Options) -> dict[str, str]:
    address_part = options["url"].rpartition("@")[2]
    if "password=" in address_part:
        raise OptionError("url", "give the password in its own setting, not after a question mark")
    return SCHEMES.clean(options)
