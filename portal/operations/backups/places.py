"""Where a backup is written to and read from. Importing this loads no Django."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bus.errors import BusboardError
from portal.operations.backups.archive import SIGNATURE, Archive


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) in (SIGNATURE, b"")


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """Readable by this user alone. An earlier backup stays until the new one is complete."""
    if str(path) == "-":
        if sys.stdout.isatty():
            raise BusboardError("a backup cannot be shown on a terminal; give a file, or a pipe")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.exists() and not (path.is_file() and _is_backup(path)):
        raise BusboardError(f"{path} is there already, and is not a backup; choose another name")
    try:
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
            (draft := Path(folder, "draft")).touch(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        is_ours = not error.filename or f".{path.name}." in str(error.filename)
        if not is_ours:
            raise
        raise BusboardError(
            f"cannot write {path}: {error.strerror}; make room, or choose another place"
        ) from None


@contextmanager
def opened_archive(path: Path) -> Iterator[Archive]:
    """It is read twice, so what comes through a pipe is put in a temporary file first."""
    is_input = str(path) == "-"
    with sys.stdin.buffer if is_input else path.open("rb") as file:
        name = "standard input" if is_input else str(path)
        if file.seekable():
            yield Archive(file, name)
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield Archive(copy, name)
