from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.operations.status import open_status
from portal.runtime.capacity.schemas import Storage, StorageParams
from portal.runtime.capacity.storage import read_stores
from portal.runtime.schemas import Status
from portal.sockets.topics import NoParams, every_second, on_change, topic

_PAUSE_SECONDS = 2


@topic("storage", StorageParams, Storage, shared=True, admits_restricted=True)
def storage(principal: Principal, params: StorageParams) -> AsyncGenerator[Storage]:
    async def read() -> Storage:
        stores = await in_thread(read_stores)
        return Storage(items=[each for each in stores if each.problem or not params.only_trouble])

    return on_change(read, _PAUSE_SECONDS)


@topic("status", NoParams, Status, shared=True, admits_restricted=True)
def status(principal: Principal, params: NoParams) -> AsyncGenerator[Status]:
    return every_second(lambda: open_status(principal))
