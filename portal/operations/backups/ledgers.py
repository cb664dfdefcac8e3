"""This machine's ledgers in a backup."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from bus.certified.ledger import read_ledger_id, skip_used_numbers
from bus.errors import BusboardError
from bus.log.store import LOG_PREFIX
from bus.redis.client import KEY_PREFIX
from bus.times import now_us
from portal.certified.models import Correspondent
from portal.core.db.connections import blocking_redis
from portal.core.installation import host_name, ledgers_folder, storage_id
from portal.operations.backups.archive import PART_BYTES, KeyPart, LedgerPart
from portal.streams.log.checkpoints import writer_name
from portal.streams.models import Adapter

_ATTEMPTS = 10
_WAL_HEADER_BYTES = 32


def _wal_header(ledger: Path) -> bytes:
    with suppress(FileNotFoundError), Path(f"{ledger}-wal").open("rb") as file:
        return file.read(_WAL_HEADER_BYTES)
    return b""


def copy_ledger(ledger: Path, copy: Path) -> None:
    """Its component keeps it locked, so it is copied as plain files.

    That is sound while its write-ahead log is not begun anew: all that changed meanwhile is then in that log.
    """
    for _ in range(_ATTEMPTS):
        Path(f"{copy}-wal").unlink(missing_ok=True)
        header, changed = _wal_header(ledger), ledger.stat().st_mtime_ns
        shutil.copyfile(ledger, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{ledger}-wal", f"{copy}-wal")
        if _wal_header(ledger) == header and (header or ledger.stat().st_mtime_ns == changed):
            # A damaged one is saved as it is.
            with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(copy)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return
    raise BusboardError(
        f"the ledger {ledger} changes too fast to be copied; stop its adapter or program first"
    )


def _positions_of(component: str) -> Iterator[KeyPart]:
    """An output adapter's checkpoint and hold in its stream."""
    kind, _, name = component.partition(":")
    client: Any = blocking_redis()
    for adapter in (
        Adapter.objects.filter(name=name, direction="output").only("stream") if kind == "adapter" else ()
    ):
        writer = writer_name(adapter)
        for part, field in (("meta", f"checkpoint:{writer}"), ("holds", writer)):
            for key in client.scan_iter(f"{LOG_PREFIX}stream:{adapter.stream_id}:*:{part}", count=1000):
                if value := client.hget(key, field):
                    yield KeyPart(key.decode().removeprefix(KEY_PREFIX), "hash", [field.encode(), value])


class LedgerCopies:
    """Made before the backup's instant, so that no ledger has read further than the logs reach."""

    def __init__(self, scratch: Path) -> None:
        self._copies: dict[str, tuple[Path, Path]] = {}
        # An adapter goes on from its checkpoint or its ledger, whichever is further, so it gets these earlier ones.
        self.positions: list[KeyPart] = []
        # By the ledgers' own ids, since the database may be of a release that knew no storage.
        rows = Correspondent.objects.exclude(ledger="").values_list("component", "ledger", "ledger_id")
        for number, (component, ledger, ledger_id) in enumerate(rows):
            if Path(ledger).exists():
                positions = list(_positions_of(component))
                copy_ledger(Path(ledger), copy := scratch / str(number))
                if read_ledger_id(copy) in (ledger_id, None):
                    self.positions += positions
                    self._copies[component] = (Path(os.path.normpath(ledger)), copy)

    def parts(self, notes: list[str]) -> Iterator[LedgerPart]:
        for component, ledger, host in Correspondent.objects.exclude(ledger="").values_list(
            "component", "ledger", "host"
        ):
            if component not in self._copies:
                notes.append(f"The ledger of {component} is not in the backup: it is {ledger} on {host}.")
                continue
            path, copy = self._copies[component]
            is_inside = path.is_relative_to(ledgers_folder())
            name = (
                str(path.relative_to(ledgers_folder())) if is_inside else f"restored/{copy.name}-{path.name}"
            )
            with copy.open("rb") as file:
                while data := file.read(PART_BYTES):
                    yield LedgerPart(component, name, "" if is_inside else ledger, data)


class LedgerStage:
    def __init__(self, *, may_replace: bool) -> None:
        self._mode = "wb" if may_replace else "xb"
        self._written: list[Path] = []
        self._components: list[str] = []
        self.notes: list[str] = []

    def add(self, parts: Iterable[LedgerPart]) -> None:
        """All are of one ledger, and its correspondent has been restored."""
        first = next(rest := iter(parts))
        path = ledgers_folder() / first.name
        ledgers_folder().mkdir(mode=0o700, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open(self._mode) as file:
                self._written.append(path)
                path.chmod(0o600)
                file.writelines(part.data for part in chain([first], rest))
        except FileExistsError:
            raise BusboardError(
                f"the ledger {path} is in the way; move it, or use another BUSBOARD_HOME"
            ) from None
        skip_used_numbers(path, now_us())
        own = Correspondent.objects.filter(component=first.component)
        own.update(host=host_name(), ledger=first.outside or str(path))
        self._components.append(first.component)
        if first.outside:
            self.notes.append(
                f"The ledger of {first.component} lay outside the data folder: move {path} to {first.outside}."
            )

    def claim(self) -> None:
        """Ties them to this data folder, once the database is migrated."""
        Correspondent.objects.filter(component__in=self._components).update(storage=storage_id())

    def undo(self) -> None:
        for path in self._written:
            path.unlink(missing_ok=True)
