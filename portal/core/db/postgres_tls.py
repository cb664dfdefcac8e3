"""libpq encrypts without verifying unless it is told more. Importing this loads no Django."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


def verifying_options(given: Mapping[str, Any]) -> dict[str, str]:
    """What to add to a connection's settings so that, if they ask for TLS, it checks certificate and name."""
    if (given.get("sslmode") or os.environ.get("PGSSLMODE")) not in ("require", "verify-ca", "verify-full"):
        return {}
    has_usual_file = False
    with suppress(RuntimeError, OSError):  # a container's user may have no home
        has_usual_file = Path("~/.postgresql/root.crt").expanduser().exists()
    if given.get("sslrootcert") or os.environ.get("PGSSLROOTCERT") or has_usual_file:
        return {"sslmode": "verify-full"}
    # psycopg's wheel brings an OpenSSL of its own, which looks for the system's authorities elsewhere.
    return {"sslmode": "verify-full", "sslrootcert": ssl.get_default_verify_paths().cafile or "system"}
