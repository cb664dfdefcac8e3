"""The ledger of a command or a Python program that has a name and chooses no file."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_data_path

from bus.certified.settings import Certification, CertifiedError
from bus.transports import KINDS


def with_ledger(settings: Certification, bus: str | Mapping[str, str]) -> Certification:
    """`bus` is the name of an installation's bus, or a kind with its options. A name has a ledger for each bus."""
    if settings.ledger or not settings.name:
        return settings
    if not isinstance(bus, str):
        secret = {each.name for each in KINDS[bus["kind"].lower()].options if each.secret}
        bus = json.dumps({name: value for name, value in bus.items() if name not in secret}, sort_keys=True)
    folder = Path(os.environ.get("BUSBOARD_HOME") or user_data_path("busboard")).expanduser() / "own-ledgers"
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise CertifiedError(
            f"the folder {folder} cannot be made: {error.strerror}; name a ledger file"
        ) from None
    digest = hashlib.sha256(bus.encode()).hexdigest()[:8]
    return settings.model_copy(update={"ledger": str(folder / f"{settings.name}.{digest}.ledger")})
