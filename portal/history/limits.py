"""How much history each bus may keep. It blocks."""

from collections.abc import Iterable
from pathlib import Path

from django.core.files.storage import default_storage

from bus.limits import GIB, KIB, MIB, read_limit
from bus.times import SECOND_US
from portal.buses.models import Bus
from portal.core.reserve import space_of
from portal.history.layout import DAY_US
from portal.history.models import Recording

SHARED_BYTES = read_limit("BUSBOARD_HISTORY_BYTES", 10 * GIB)
DISK_PERCENT = read_limit("BUSBOARD_HISTORY_DISK_PERCENT", 90)
# Before compression. It is one scan's share, and still has many full row groups.
FILE_BYTES = 64 * MIB

_SMALLEST_FILE_BYTES = 64 * KIB


def histories() -> list[Recording]:
    return list(Recording.objects.filter(purpose=Recording.ROLLING).select_related("bus").order_by("pk"))


def fair_share(others: Iterable[int], total: int) -> int:
    """What one may grow to beside others of these sizes. Those that need less than an equal part keep all."""
    sizes = sorted(others)
    for at, size in enumerate(sizes):
        if size > (equal := total // (len(sizes) - at + 1)):
            return equal
        total -= size
    return total


def allowance(bus: Bus, sizes: Iterable[tuple[Bus, int]]) -> int:
    """In bytes, beside what all buses have."""
    sharing = (size for other, size in sizes if other.pk != bus.pk and not other.rolling_bytes)
    return bus.rolling_bytes or fair_share(sharing, SHARED_BYTES)


def file_bytes(bus: Bus) -> int:
    """Files go whole, so each holds a small part of what its bus may keep."""
    least = bus.rolling_bytes or SHARED_BYTES // max(Bus.objects.filter(history=True).count(), 1)
    return max(min(FILE_BYTES, least // 4), _SMALLEST_FILE_BYTES)


def file_span_us(bus: Bus) -> int:
    return min(bus.kept_seconds * SECOND_US // 7 or DAY_US, DAY_US)


def disk_room() -> int | None:
    """The bytes until the disk is as full as history may make it; negative past that. None where no size is told."""
    try:
        folder = Path(default_storage.path(""))
    except NotImplementedError:
        return None
    space = space_of(folder)
    if not space.size_bytes:
        return None
    # As `df` counts, without the blocks that only root may use.
    by_percent = (space.used_bytes + space.free_bytes) * DISK_PERCENT // 100 - space.used_bytes
    return min(by_percent, space.free_bytes - space.low_bytes)
