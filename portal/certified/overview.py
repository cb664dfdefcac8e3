"""Correspondents as the pages, the routes and the rules see them."""

from typing import Any

from pydantic import BaseModel, Field

from bus.times import SECOND_US, format_time, now_us
from portal.certified.models import Correspondent
from portal.core.db.connections import in_thread
from portal.runtime.schemas import Status


class CertifiedListener(BaseModel):
    name: str
    patterns: list[str] = Field(
        description="Empty for one that was registered beforehand, and has not spoken"
    )
    is_present: bool = Field(description="False if it is owed messages and does not answer")
    is_being_removed: bool
    unconfirmed: int
    oldest: str | None
    oldest_age_seconds: int
    confirmed: int
    failed: int = Field(description="Given up: past the time limit, or not asked for after its start")


class CorrespondentInfo(BaseModel):
    id: int
    name: str
    component: str
    state: str
    problem: str
    bus: str
    ledger: str
    host: str
    jetstream: str = Field(description="The broker's stream that it uses in place of Busboard's protocol")
    listeners: list[CertifiedListener]
    senders: list[str]
    uncertified: int


class CorrespondentList(BaseModel):
    """Also the frame of the socket's `correspondents` topic."""

    items: list[CorrespondentInfo]
    next: str | None


def _listener(row: Correspondent, stored: dict[str, Any]) -> CertifiedListener:
    oldest_us = stored["oldest_us"]
    return CertifiedListener(
        **stored,
        is_being_removed=stored["name"] in row.removing,
        oldest=oldest_us and format_time(oldest_us),
        oldest_age_seconds=(now_us() - oldest_us) // SECOND_US if oldest_us else 0,
    )


async def correspondents(status: Status) -> CorrespondentList:
    """Those whose components still exist."""
    components = {f"{each.kind}:{each.name}": each for each in status.components}
    items = [
        CorrespondentInfo(
            id=row.pk,
            jetstream=row.durable_stream,
            state=component.state,
            problem=(component.last_error or "") if component.state not in ("running", "disabled") else "",
            listeners=[_listener(row, each) for each in row.listeners],
            **{
                name: getattr(row, name)
                for name in ("name", "component", "bus", "ledger", "host", "senders", "uncertified")
            },
        )
        for row in await in_thread(list, Correspondent.objects.all())
        if (component := components.get(row.component))
    ]
    return CorrespondentList(items=items, next=None)


async def backlogs(status: Status) -> list[dict[str, Any]]:
    return [
        {"correspondent": each.name, "listener": listener.name}
        | listener.model_dump(include={"unconfirmed", "oldest_age_seconds", "failed"})
        for each in (await correspondents(status)).items
        if each.state != "disabled"
        for listener in each.listeners
    ]
