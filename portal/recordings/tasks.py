from django.core.files.storage import default_storage

from portal.celery import housekeeping
from portal.recordings.models import Segment


@housekeeping
def purge_segments() -> None:
    """A row goes only after its file, so a purge that a crash cuts short is simply done again."""
    while orphans := list(Segment.objects.filter(recording=None)[:200]):
        for segment in orphans:
            default_storage.delete(segment.file)
        Segment.objects.filter(pk__in=[segment.pk for segment in orphans]).delete()
