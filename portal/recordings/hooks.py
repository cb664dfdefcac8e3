from collections.abc import Iterator

from django.urls import reverse

from portal.configuration.changes import REFERENCES
from portal.configuration.plans import Reference
from portal.history.models import Recording
from portal.recordings.models import Replay


def _references() -> Iterator[Reference]:
    page = f"{reverse('workbench')}?view="
    for replay in Replay.objects.filter(ended=None).select_related("bus", "recording"):
        user, href = f"the replay of {replay}", f"{page}replays"
        yield Reference(user, f"bus {replay.bus}", is_required=False, href=href)
        if replay.recording.purpose == Recording.KEPT:
            yield Reference(user, f"recording {replay.recording}", href=href)
    # Even one that has ended is read with its bus's syntax and Protobuf schemas.
    kept = Recording.objects.filter(purpose=Recording.KEPT, bus__isnull=False)
    for name, bus in kept.values_list("name", "bus__name"):
        yield Reference(f"recording {name}", f"bus {bus}", is_required=False, href=f"{page}recordings")


REFERENCES.register(_references)
