"""Secrets are stored encrypted with the installation's key, or named by an environment variable."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from bus.errors import BusboardError
from bus.redaction import remember
from bus.transports.base import ENVIRONMENT_PREFIX
from bus.transports.base import STORED as STORED

_VERSION = "1:"
# An admin could otherwise have them sent to a server of their own.
_OWN_SECRETS = ("BUSBOARD_SECRET_KEY", "BUSBOARD_STORAGE_OPTIONS", "DATABASE_URL", "REDIS_URL")


class SecretError(BusboardError):
    pass


class MovedSecretError(SecretError):
    """`part` is the first of the secrets that must be given again."""

    def __init__(self, names: Collection[str]) -> None:
        self.part, *others = names
        self.problem = (
            f"the address has changed, and the stored {self.part} does not follow it; "
            "enter this again, or make it empty to remove it"
        ) + (f". The same goes for {' and '.join(others)}" if others else "")
        super().__init__(self.problem)


def refuse_move(kept: Collection[str], before: Collection[str], after: Collection[str]) -> None:
    """A secret goes only to the addresses that it was given for. `kept` names those not given anew."""
    if kept and not set(after) <= set(before):
        raise MovedSecretError(kept)


def _cipher() -> Fernet:
    return Fernet(
        base64.urlsafe_b64encode(hashlib.sha256(f"secrets:{settings.SECRET_KEY}".encode()).digest())
    )


def encrypt(secrets: Mapping[str, str]) -> str:
    return _VERSION + _cipher().encrypt(json.dumps(secrets).encode()).decode() if secrets else ""


def decrypt(stored: str) -> dict[str, str]:
    try:
        secrets: dict[str, str] = (
            json.loads(_cipher().decrypt(stored.removeprefix(_VERSION))) if stored else {}
        )
    except InvalidToken:
        raise SecretError(
            "its secrets were stored under another secret key; restore secret.key or BUSBOARD_SECRET_KEY, "
            "or enter them again"
        ) from None
    for value in secrets.values():
        if not value.startswith(ENVIRONMENT_PREFIX):
            remember(value)
    return secrets


def shown(stored: str) -> dict[str, str]:
    """Each secret as it may be shown. None are, under a wrong key, so that they can be entered again."""
    with suppress(SecretError):
        return {name: value if variable_of(value) else STORED for name, value in decrypt(stored).items()}
    return {}


def updated(
    stored: str, given: Mapping[str, str], before: Collection[str] = (), after: Collection[str] = ()
) -> str:
    """STORED keeps a secret, and an empty one is removed. The same secrets give the same text.

    `before` and `after` are the addresses that they go to. A secret that holds its own address has none.
    """
    known = decrypt(stored) if shown(stored) else {}
    kept = [name for name, value in given.items() if value == STORED]
    for name in (name for name in kept if name not in known):
        raise SecretError(f"this installation has no {name} stored; give it, or env:VARIABLE")
    refuse_move(kept, before, after)
    secrets = {name: known[name] if value == STORED else value for name, value in given.items() if value}
    for value in secrets.values():
        variable_of(value)
    return stored if secrets and secrets == known else encrypt(secrets)


def variable_of(value: str) -> str | None:
    """The environment variable that `value` names, if it names one."""
    if not value.startswith(ENVIRONMENT_PREFIX):
        return None
    variable = value.removeprefix(ENVIRONMENT_PREFIX).strip()
    if not re.fullmatch(r"[A-Za-z_]\w*", variable):
        raise SecretError(f"after {ENVIRONMENT_PREFIX} comes a variable's name, as in env:NATS_PASSWORD")
    if variable in _OWN_SECRETS:
        raise SecretError(f"{variable} is Busboard's own secret; name another variable")
    return variable


def resolve(value: str) -> str:
    variable = variable_of(value)
    if variable and not os.environ.get(variable):
        raise SecretError(f"the environment variable {variable} is not set; set it where Busboard runs")
    remember(secret := os.environ[variable] if variable else value)
    return secret
