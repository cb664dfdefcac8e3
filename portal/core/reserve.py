"""The part of a disk that is kept for Redis and the database, so that pages and notices outlast a full disk.

As it fills, history gives way at twice the reserve, and files are refused at the reserve. At half of it, the private
Redis stops saving, and metrics and flows wait.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

from bus.limits import GIB, MIB
from bus.text.sizes import size_text
from portal.core.errors import UnavailableError


class Space(NamedTuple):
    # 0 where the file system tells none. It then counts as having room.
    size_bytes: int
    used_bytes: int
    free_bytes: int

    @property
    def reserve_bytes(self) -> int:
        return min(max(self.size_bytes // 20, 8 * MIB), GIB)

    @property
    def low_bytes(self) -> int:
        return 2 * self.reserve_bytes

    @property
    def critical_bytes(self) -> int:
        return self.reserve_bytes // 2

    def is_below(self, free_bytes: int) -> bool:
        return bool(self.size_bytes) and self.free_bytes < free_bytes


def space_of(folder: Path) -> Space:
    """The folder need not have been made yet."""
    return Space(*shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())))


def require_room(folder: Path, *, may_use_reserve: bool = False) -> None:
    space = space_of(folder)
    if space.is_below(kept := space.critical_bytes if may_use_reserve else space.reserve_bytes):
        raise UnavailableError(
            f"the disk of {folder} is full, but for the {size_text(kept)} that keep pages and notices working; "
            "delete a recording, or free some space"
        )
