"""A bus's rolling recording: beginning it, trimming it, and keeping it when it can roll no longer."""

from django.db import transaction
from django.db.models import F

from bus.log import Extent
from portal.buses.models import Bus
from portal.history.models import Recording, Segment
from portal.history.retention import expired


def _retire(recording: Recording, note: str) -> None:
    name = f"{recording.name} {recording.created:%Y-%m-%d %H.%M.%S}"
    Recording.objects.filter(pk=recording.pk).update(
        purpose=Recording.KEPT, name=name, is_running=False, note=note
    )


@transaction.atomic
def open_rolling(bus: Bus, extent: Extent) -> Recording:
    recording = Recording.objects.filter(purpose=Recording.ROLLING, bus=bus).first()
    if recording and recording.is_running:
        return recording
    if recording:
        _retire(recording, recording.note)
    first = max(extent.first, extent.generation_start)
    return Recording.objects.create(
        name=f"{bus} rolling",
        purpose=Recording.ROLLING,
        bus=bus,
        is_running=True,
        position=extent.position(first).token(),
        first=first,
        end=first,
    )


def trim_rolling(present_us: int) -> None:
    for recording in Recording.objects.filter(purpose=Recording.ROLLING).select_related("bus"):
        if recording.bus and recording.bus.is_rolling:
            while _trim_some(recording, recording.bus, present_us):
                pass
        else:
            _retire(recording, "Its bus no longer keeps a rolling recording.")


@transaction.atomic
def _trim_some(recording: Recording, bus: Bus, present_us: int) -> bool:
    own = Recording.objects.select_for_update().filter(pk=recording.pk)
    size_bytes = own.values_list("size_bytes", flat=True).first() or 0
    segments = Segment.objects.filter(recording=recording).order_by("end", "pk")[:500]
    if oldest := list(expired(segments, size_bytes, bus, present_us)):
        Segment.objects.filter(pk__in=[each.pk for each in oldest]).update(recording=None)
        own.update(first=oldest[-1].end, size_bytes=F("size_bytes") - sum(each.size_bytes for each in oldest))
    return bool(oldest)
