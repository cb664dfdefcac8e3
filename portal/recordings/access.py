from django.db.models import QuerySet

from portal.accounts.roles import Principal, Role
from portal.errors import NotFoundError
from portal.recordings.models import Recording
from portal.traffic.models import Bus


def find_recording(principal: Principal, recording_id: int) -> Recording:
    principal.require(Role.VIEWER)
    if recording := Recording.objects.select_related("bus").filter(pk=recording_id).first():
        return recording
    raise NotFoundError(f"there is no recording {recording_id}; it may have been deleted")


def kept_recordings(principal: Principal) -> QuerySet[Recording]:
    principal.require(Role.VIEWER)
    return Recording.objects.filter(purpose__in=[Recording.KEPT, Recording.ROLLING]).select_related("bus")


def rolling_recording(bus: Bus) -> Recording | None:
    return Recording.objects.filter(purpose=Recording.ROLLING, bus=bus).first() if bus.is_rolling else None
