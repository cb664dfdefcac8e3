from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.runtime.access import open_status
from portal.runtime.schemas import Status
from portal.sockets.topics import NoParams, every_second, topic


@topic("status", NoParams, Status, shared=True)
def status(principal: Principal, params: NoParams) -> AsyncGenerator[Status]:
    return every_second(lambda: open_status(principal))
