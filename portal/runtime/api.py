from ninja import Router

from portal.accounts.authentication import ApiRequest
from portal.runtime.access import open_status
from portal.runtime.schemas import Status

router = Router(tags=["Status"])


@router.get("/status", response=Status, summary="Workers and components")
async def status(request: ApiRequest) -> Status:
    return await open_status(request.auth)
