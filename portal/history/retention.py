"""Which segments of a rolling recording are past its bus's limits."""

from collections.abc import Callable, Iterable, Iterator

from bus.text.counts import counted
from bus.text.sizes import size_text
from bus.times import SECOND_US, now_us
from portal.buses.models import Bus
from portal.configuration.plans import Loss
from portal.history.models import Recording, Segment


def expired(oldest_first: Iterable[Segment], size_bytes: int, bus: Bus, present_us: int) -> Iterator[Segment]:
    """`size_bytes` is the whole recording's."""
    kept_from_us = present_us - bus.rolling_seconds * SECOND_US if bus.rolling_seconds else 0
    for segment in oldest_first:
        if segment.latest_us >= kept_from_us and size_bytes <= bus.rolling_bytes:
            return
        yield segment
        size_bytes -= segment.size_bytes


def rolling_impact() -> Callable[[], Iterator[Loss]]:
    """Lower limits. A recording that stops rolling is kept whole."""
    rolling = Recording.objects.filter(purpose=Recording.ROLLING, bus__rolling_bytes__gt=0).select_related(
        "bus"
    )
    before = {each.pk: each.bus for each in rolling}

    def losses() -> Iterator[Loss]:
        for recording in rolling.filter(pk__in=before):
            old, new, present_us = before[recording.pk], recording.bus, now_us()
            if not (old and new) or (old.rolling_bytes, old.rolling_seconds) == (
                new.rolling_bytes,
                new.rolling_seconds,
            ):
                continue
            segments = Segment.objects.filter(recording=recording).order_by("end", "pk")
            anyway, now = (
                list(expired(segments, recording.size_bytes, bus, present_us)) for bus in (old, new)
            )
            lost = now[len(anyway) :]
            if count := sum(each.end - each.first for each in lost):
                size = size_text(sum(each.size_bytes for each in lost))
                yield Loss(
                    f"bus {new}", f"{counted(count, 'message')} ({size}) of its rolling recording", count
                )

    return losses
