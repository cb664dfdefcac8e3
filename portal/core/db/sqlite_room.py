"""Room in SQLite's file for incidents and notices while its disk is full. PostgreSQL's disk is not ours to see."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection

from bus.limits import MIB
from portal.core.reserve import require_room, space_of

# Twice what the write-ahead log grows to between checkpoints, so that it too never has to grow.
_SPARE_BYTES = 8 * MIB


def sqlite_file() -> Path | None:
    return Path(connection.settings_dict["NAME"]) if connection.vendor == "sqlite" else None


def require_room_for_bulk() -> None:
    """For writers whose input waits in a log meanwhile."""
    if file := sqlite_file():
        require_room(file.parent, may_use_reserve=True)


def keep_spare_pages(file: Path) -> None:
    """Unlike free space on the disk, free pages in the file cannot be taken by another program."""
    space = space_of(file.parent)
    if space.free_bytes < max(space.critical_bytes // 2, 2 * _SPARE_BYTES):
        return
    with closing(sqlite3.connect(file, timeout=1, isolation_level=None)) as database:
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        if database.execute(query).fetchone()[0] < _SPARE_BYTES // 2:
            # Two transactions, since pages that one both takes and frees are never written.
            database.execute(f"CREATE TABLE IF NOT EXISTS spare_pages AS SELECT zeroblob({_SPARE_BYTES})")
            database.execute("DROP TABLE spare_pages")
