"""Which secret key a restored installation gets. Importing this loads no Django."""

import hashlib
import os
from pathlib import Path

from bus.errors import BusboardError
from portal.core.installation import secret_key_file
from portal.operations.backups.archive import Header


def key_check(key: str) -> str:
    """Slow, in case the key is one that a person made up."""
    return hashlib.pbkdf2_hmac("sha256", key.encode(), b"busboard backup", 100_000).hex()


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace").strip()


def key_to_install(header: Header, key_file: Path | None, *, without_secrets: bool) -> str | None:
    """None if the target keeps its own."""
    given = _read(key_file) if key_file else header.secret_key
    if given and key_check(given) != header.key_check:
        raise BusboardError(
            f"{key_file} does not hold the backup's secret key; give its installation's secret.key"
        )
    variable = os.environ.get("BUSBOARD_SECRET_KEY")
    if given and not variable:
        return given
    own = variable or (_read(secret_key_file()) if secret_key_file().exists() else "")
    if without_secrets or not header.has_secrets or key_check(own) == header.key_check:
        return None
    advice = (
        "set BUSBOARD_SECRET_KEY to the key of its installation, or unset it"
        if variable
        else "give its installation's secret.key with --key-file, or set BUSBOARD_SECRET_KEY"
    )
    raise BusboardError(
        f"the backup's secrets were stored under another secret key; {advice}. "
        "If that key is lost, pass --without-secrets and enter them again."
    )
