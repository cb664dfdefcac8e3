"""A connection to a bus from its settings, with no installation."""

import os
from collections.abc import Mapping

from bus.errors import BusboardError
from bus.redaction import remember
from bus.transports import KINDS
from bus.transports.base import ENVIRONMENT_PREFIX, STORED, BusKind, Transport

_GIVE_A_KIND = "give a kind and its address, as in {kind: nats, url: 'nats://127.0.0.1:4222'}"


def resolved(value: str) -> str:
    if value == STORED:
        raise BusboardError(f"a secret stays on its server; write env:VARIABLE in place of {STORED}")
    if not value.startswith(ENVIRONMENT_PREFIX):
        return value
    if not (found := os.environ.get(variable := value.removeprefix(ENVIRONMENT_PREFIX).strip())):
        raise BusboardError(f"the environment variable {variable} is not set; set it")
    return found


def open_transport(settings: Mapping[str, str]) -> tuple[Transport, BusKind]:
    options = dict(settings)
    kind = KINDS.get(options.pop("kind", "").lower())
    if kind is None or not kind.options:
        raise BusboardError("; ".join([_GIVE_A_KIND, *KINDS.broken]))
    for name in options.keys() - (known := [option.name for option in kind.options]):
        raise BusboardError(f"{name} is not known; use {', '.join(known)}")
    options = kind.clean({name: resolved(value) for name, value in options.items()})
    for option in kind.options:
        if option.secret:
            remember(options.get(option.name, ""))
    return kind.as_sole_client(kind.open(options)), kind
