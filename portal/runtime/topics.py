from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.runtime.schemas import Status
from portal.runtime.status import read_status
from portal.sockets.topics import NoParams, every_second, topic


@topic("status", NoParams, Status)
def status(principal: Principal, params: NoParams) -> AsyncGenerator[Status]:
    return every_second(read_status)
