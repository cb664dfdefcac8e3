from contextlib import suppress
from datetime import timedelta

from django.core.files.storage import default_storage
from django.utils import timezone

from bus.times import now_us
from portal.celery import housekeeping
from portal.core.db.connections import blocking_redis
from portal.history.models import Recording, Segment
from portal.history.segments import FOLDER, folder_of
from portal.recordings.models import Replay
from portal.recordings.rolling import trim_rolling
from portal.runtime.backup_guard import backup_is_running

_REPLAYS_KEPT = timedelta(days=7)


@housekeeping
def purge_segments() -> None:
    """A row goes only after its file, so a purge that a crash cuts short is simply done again."""
    trim_rolling(now_us())
    while orphans := list(Segment.objects.filter(recording=None)[:200]):
        if backup_is_running(blocking_redis()):
            return
        for segment in orphans:
            default_storage.delete(segment.file)
        Segment.objects.filter(pk__in=[segment.pk for segment in orphans]).delete()


@housekeeping
def purge_leftovers() -> None:
    """Old replays, the copies that they played, and files that a crash left without a row."""
    Replay.objects.filter(ended__lt=timezone.now() - _REPLAYS_KEPT).delete()
    unused = Recording.objects.filter(purpose=Recording.REPLAYED).exclude(
        pk__in=Replay.objects.values("recording")
    )
    unused.filter(created__lt=timezone.now() - timedelta(days=1)).delete()
    with suppress(FileNotFoundError):
        # Listed first: a folder is made only after its recording.
        folders = {int(name) for name in default_storage.listdir(FOLDER)[0] if name.isdigit()}
        for gone in folders - set(Recording.objects.values_list("pk", flat=True)):
            if backup_is_running(blocking_redis()):
                return
            for name in default_storage.listdir(folder_of(gone))[1]:
                default_storage.delete(f"{folder_of(gone)}/{name}")
            default_storage.delete(folder_of(gone))
