"""Service, Network and Daemon, in the forms that Rendezvous's own programs take."""

import re
import socket

from bus.transports.base import Option, OptionError, Options

DEFAULT_PORT = 7500
DEFAULT_SERVICE = "rendezvous"
DEFAULT_USER = "nobody"

OPTIONS = (
    Option(
        "daemon",
        "Daemon",
        "Such as tcp:7500 or myHost1:7675. Empty: port 7500 on Busboard's own machine.",
        address=True,
    ),
    Option(
        "service",
        "Service",
        "A UDP port or its name, such as 7500 or rendezvous:5238. Empty: rendezvous, 7500.",
    ),
    Option(
        "network",
        "Network",
        "Such as lan0, or ;239.1.2.3 for a multicast group. Empty: the daemon's default.",
        warning="Give exactly what your programs give. A daemon ties a service to the Network of its first client, "
        "so a wrong one here can lock other clients of that service out.",
    ),
    Option("user", "User name", f"What the daemon lists Busboard as; it is no login. Empty: {DEFAULT_USER}."),
)

_DAEMON = re.compile(
    r"(?:(?P<host>\[[0-9a-f:.]+\]|[\w.-]*):)?(?P<port>[0-9]+)|(?P<only_host>[\w.-]*)", re.IGNORECASE
)


def _port(option: str, text: str, digits: str) -> int:
    if not (digits.isascii() and digits.isdigit() and len(digits) < 6 and 0 < int(digits) < 65536):
        raise OptionError(option, f"{text!r} has no valid port; use a number from 1 to 65535")
    return int(digits)


def daemon_address(text: str) -> tuple[str, int]:
    scheme, colon, rest = text.strip().partition(":")
    if colon and scheme.lower() == "ssl":
        raise OptionError(
            "daemon",
            f"{text!r} is a secure daemon (rvsd), which is not supported; use a plain one, as tcp:host:7500",
        )
    found = _DAEMON.fullmatch(rest.removeprefix("//") if scheme.lower() == "tcp" else text.strip())
    if found is None:
        raise OptionError(
            "daemon", f"{text!r} is not a daemon's address; write it like tcp:7500 or myHost1:7675"
        )
    host = (found["host"] or found["only_host"] or "127.0.0.1").strip("[]")
    return host, _port("daemon", text, found["port"]) if found["port"] else DEFAULT_PORT


def service_port(text: str) -> int:
    """Names are looked up here, because not every daemon does it."""
    name, _, port = (part.strip() for part in text.partition(":"))
    if name.isdigit() or port:
        return _port("service", text, name if name.isdigit() else port)
    try:
        return socket.getservbyname(name or DEFAULT_SERVICE, "udp")
    except (OSError, ValueError):
        if name.lower() in ("", DEFAULT_SERVICE):
            return DEFAULT_PORT
        raise OptionError(
            "service",
            f"{text!r} is not in this machine's services database; give its port, as {name}:7500 or 7500",
        ) from None


def clean_options(options: Options) -> dict[str, str]:
    """They are stored as typed, since that is how a site knows them."""
    daemon_address(options.get("daemon", ""))
    service_port(options.get("service", ""))
    for name in ("network", "user"):
        if not options.get(name, "").isprintable() or len(options.get(name, "")) > 1000:
            raise OptionError(name, "this holds a control character, or is too long; retype it")
    if options.get("network", "").count(";") > 2:
        raise OptionError(
            "network", f"{options['network']!r} has too many parts; write interface;listen groups;send group"
        )
    return dict(options)
