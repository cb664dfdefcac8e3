from typing import Annotated

from ninja import Query, Router
from pydantic import BaseModel, Field

from bus.times import format_time, from_datetime
from portal.accounts.authentication import ADMIN, ANY_VIEWER, ApiRequest
from portal.accounts.models import AuditEntry
from portal.core.http.schemas import Me

router = Router(tags=["Access"])


class AuditItem(BaseModel):
    time: str
    actor: str
    action: str
    target: str
    detail: str


class AuditList(BaseModel):
    items: list[AuditItem]
    next: str | None


class AuditParams(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    cursor: Annotated[str, Field(pattern=r"^[0-9]{0,18}$")] = ""


@router.get("/me", response=Me, auth=ANY_VIEWER, summary="Who is calling")
async def me(request: ApiRequest) -> Me:
    principal = request.auth
    return Me(name=principal.name, role=principal.role.value, restricted_role=principal.role_name or None)


@router.get("/audit", response=AuditList, auth=ADMIN, summary="The audit list, newest first")
async def audit_list(request: ApiRequest, params: Query[AuditParams]) -> AuditList:
    older = (
        AuditEntry.objects.filter(id__lt=int(params.cursor)) if params.cursor else AuditEntry.objects.all()
    )
    entries = [entry async for entry in older[: params.limit + 1]]
    items = [
        AuditItem(
            time=format_time(from_datetime(entry.time)),
            actor=entry.actor,
            action=entry.action,
            target=entry.target,
            detail=entry.detail,
        )
        for entry in entries[: params.limit]
    ]
    return AuditList(items=items, next=str(entries[-2].pk) if len(entries) > params.limit else None)
