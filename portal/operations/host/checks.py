"""What `up` makes sure of before it starts anything."""

import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from bus.errors import BusboardError

# After `kill -9`, the old reaper holds the lock for a moment.
_LOCK_SECONDS = 1


@contextmanager
def folder_lock(home: Path, url: str) -> Iterator[int]:
    with (home / "up.lock").open("a+", encoding="utf-8") as file:
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    file.seek(0)
                    raise BusboardError(
                        f"Busboard is already running on the data folder {home} ({file.read()}); "
                        "use that one, stop it, or set BUSBOARD_HOME to another folder"
                    ) from None
                time.sleep(0.05)
        file.truncate(0)
        file.write(f"process {os.getpid()}, at {url}")
        file.flush()
        yield file.fileno()


def check_port_is_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BusboardError(
                f"port {port} on {host} is already in use; stop what uses it, or choose another with --port"
            ) from None
        raise BusboardError(
            f"cannot listen on {host}, port {port}: {error.strerror}; choose another --host or --port"
        ) from None


def check_public_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = (
            parts.scheme in ("http", "https") and parts.hostname and not (parts.query or parts.fragment)
        )
    except ValueError:
        is_valid = False
    if not is_valid:
        raise BusboardError(
            f"the public URL {url!r} is not valid; write it like https://tools.example.com/bus/"
        )
