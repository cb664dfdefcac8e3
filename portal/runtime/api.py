from ninja import Router

from portal.accounts.authentication import ApiRequest
from portal.runtime.schemas import Status
from portal.runtime.status import read_status

router = Router(tags=["Status"])


@router.get("/status", response=Status, summary="Workers and components")
async def status(request: ApiRequest) -> Status:
    return await read_status()
