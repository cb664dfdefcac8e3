"""The disks that this process writes to."""

import shutil
from contextlib import suppress

import msgspec

from portal.core import installation


class Disk(msgspec.Struct):
    host: str
    path: str
    size_bytes: int
    free_bytes: int


def local_disks() -> list[Disk]:
    """Those of the data folder, and of the folders that may lie elsewhere. Each is listed once."""
    home = installation.home()
    disks: dict[int, Disk] = {}
    for folder in (home, home / "redis", installation.ledgers_folder(), installation.files_folder()):
        with suppress(OSError):  # it is made when it is first needed
            usage = shutil.disk_usage(folder)
            disk = Disk(installation.host_name(), str(folder), usage.total, usage.free)
            if usage.total:
                disks.setdefault(folder.stat().st_dev, disk)
    return list(disks.values())
