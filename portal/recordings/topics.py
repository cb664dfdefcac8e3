from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.history.access import kept_recordings
from portal.recordings.overview import recording_infos, replay_list
from portal.recordings.schemas import RecordingList, ReplayList
from portal.sockets.topics import NoParams, on_change, topic

_FRAME_RECORDINGS = 300


@topic("recordings", NoParams, RecordingList, admits_restricted=True)
def recordings(principal: Principal, params: NoParams) -> AsyncGenerator[RecordingList]:
    async def read() -> RecordingList:
        latest = await in_thread(kept_recordings, principal, _FRAME_RECORDINGS)
        return RecordingList(items=await recording_infos(principal, latest), next=None)

    return on_change(read, pause_seconds=0.5)


@topic("replays", NoParams, ReplayList)
def replays(principal: Principal, params: NoParams) -> AsyncGenerator[ReplayList]:
    return on_change(lambda: replay_list(principal), pause_seconds=0.5)
