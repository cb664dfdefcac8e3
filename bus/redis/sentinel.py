"""The address of a Redis whose primary is named by Sentinels."""

import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from bus.errors import BusboardError
from bus.redis.tls import tls_options

SCHEME, TLS_SCHEME = "redis+sentinel://", "rediss+sentinel://"
_DEFAULT_PORT = 26379
# A Sentinel that is down must not use up a lease's time before the next is asked.
_TIMEOUT_SECONDS = 0.5
_URL = re.compile(
    r"(?:(?P<user>[^:@/]*):(?P<password>[^@/]*)@)?(?P<hosts>[^@/?]+)/(?P<name>[^/?]+)(?:/(?P<db>\d+))?/?(?:\?(?P<query>.*))?"
)
_HOST = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?")
_PARAMETERS = {"sentinel_username": "username", "sentinel_password": "password"}


class SentinelAddress(NamedTuple):
    sentinels: list[tuple[str, int]]
    name: str
    # Both as redis-py takes them.
    sentinel_options: dict[str, Any]
    primary_options: dict[str, Any]


def sentinel_address(url: str) -> SentinelAddress | None:
    """None for any other kind of URL."""
    if not url.startswith((SCHEME, TLS_SCHEME)):
        return None
    found = _URL.fullmatch(url.partition("://")[2])
    hosts = [_HOST.fullmatch(host) for host in found["hosts"].split(",")] if found else []
    query = dict(parse_qsl(found["query"] or "")) if found else {}
    tls = {}
    if url.startswith(TLS_SCHEME):
        tls = {"ssl": True} | tls_options(query)
        query = {name: value for name, value in query.items() if not name.startswith("ssl_")}
    if not (found and all(hosts) and query.keys() <= _PARAMETERS.keys()):
        # Not quoted, because it may hold a password.
        raise BusboardError(
            f"REDIS_URL is not a Sentinel URL; write it like {SCHEME}:password@one:26379,two:26379/primary-name/0, "
            "with ?sentinel_password=… if the Sentinels have one"
        )
    timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _TIMEOUT_SECONDS)
    login = {"username": found["user"], "password": found["password"]}
    return SentinelAddress(
        [(host[1] or host[2], int(host[3] or _DEFAULT_PORT)) for host in hosts if host],
        unquote(found["name"]),
        {_PARAMETERS[key]: value for key, value in query.items()} | timeouts | {"protocol": 2} | tls,
        {key: unquote(value) for key, value in login.items() if value} | {"db": int(found["db"] or 0)} | tls,
    )
