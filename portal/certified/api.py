from ninja import Path, Router
from pydantic import BaseModel, Field

from portal.accounts.authentication import ADMIN, ApiRequest
from portal.certified import overview, services
from portal.core.db.connections import in_thread
from portal.runtime.status import read_status

router = Router(tags=["Certified delivery"])


class ListenerPath(BaseModel):
    id: int = Field(ge=0, lt=2**63)
    listener: str


@router.get(
    "/correspondents", response=overview.CorrespondentList, summary="Correspondents and their listeners"
)
async def list_correspondents(request: ApiRequest) -> overview.CorrespondentList:
    return await overview.correspondents(await read_status())


@router.delete(
    "/correspondents/{id}/listeners/{listener}",
    response={204: None},
    auth=ADMIN,
    summary="Give up a listener that is gone",
)
async def remove_listener(request: ApiRequest, path: Path[ListenerPath]) -> None:
    await in_thread(services.remove_listener, request.auth, path.id, path.listener)
