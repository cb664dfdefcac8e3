from typing import Annotated

from ninja import Query, Router
from pydantic import BaseModel, Field

from bus.times import format_time, from_datetime
from portal.accounts.authentication import ADMIN, ApiRequest
from portal.accounts.models import AuditEntry
from portal.configuration.audit.journal import record_of
from portal.configuration.audit.revert import revert
from portal.configuration.plans import Difference, Plan, Terms
from portal.core.db.connections import in_thread

router = Router(tags=["Access"], auth=ADMIN)


class AuditItem(BaseModel):
    id: int
    time: str
    actor: str
    action: str
    target: str
    detail: str
    differences: list[Difference]
    is_revertible: bool


class AuditList(BaseModel):
    items: list[AuditItem]
    next: str | None


class AuditParams(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    cursor: Annotated[str, Field(pattern=r"^[0-9]{0,18}$")] = ""


@router.get("/audit", response=AuditList, summary="The audit list, newest first")
async def audit_list(request: ApiRequest, params: Query[AuditParams]) -> AuditList:
    older = (
        AuditEntry.objects.filter(id__lt=int(params.cursor)) if params.cursor else AuditEntry.objects.all()
    )
    entries = [entry async for entry in older[: params.limit + 1]]
    items = [
        AuditItem(
            id=entry.pk,
            time=format_time(from_datetime(entry.time)),
            actor=entry.actor,
            action=entry.action,
            target=entry.target,
            detail=entry.detail,
            differences=record.differences,
            is_revertible=record.is_revertible,
        )
        for entry in entries[: params.limit]
        for record in [record_of(entry)]
    ]
    return AuditList(items=items, next=str(entries[-2].pk) if len(entries) > params.limit else None)


@router.post("/audit/{int:id}/revert", response=Plan, summary="Undo the change that an entry belongs to")
async def revert_change(request: ApiRequest, id: int, terms: Query[Terms]) -> Plan:
    return await in_thread(revert, request.auth, id, terms)
