from portal.accounts.roles import Principal, Role
from portal.errors import NotFoundError
from portal.recordings.models import Recording


def find_recording(principal: Principal, recording_id: int) -> Recording:
    principal.require(Role.VIEWER)
    if recording := Recording.objects.select_related("bus").filter(pk=recording_id).first():
        return recording
    raise NotFoundError(f"there is no recording {recording_id}; it may have been deleted")
