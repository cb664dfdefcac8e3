from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.operations.schemas import Storage, StorageParams
from portal.operations.storage import read_stores
from portal.runtime.connections import in_thread
from portal.sockets.topics import on_change, topic

_PAUSE_SECONDS = 2


@topic("storage", StorageParams, Storage, shared=True)
def storage(principal: Principal, params: StorageParams) -> AsyncGenerator[Storage]:
    async def read() -> Storage:
        stores = await in_thread(read_stores)
        return Storage(items=[each for each in stores if each.problem or not params.only_trouble])

    return on_change(read, _PAUSE_SECONDS)
