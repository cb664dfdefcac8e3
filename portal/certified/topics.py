from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.certified.overview import CorrespondentList, correspondents
from portal.runtime.status import read_status
from portal.sockets.topics import NoParams, on_change, topic


@topic("correspondents", NoParams, CorrespondentList)
def follow_correspondents(principal: Principal, params: NoParams) -> AsyncGenerator[CorrespondentList]:
    async def read() -> CorrespondentList:
        return await correspondents(await read_status())

    return on_change(read)
