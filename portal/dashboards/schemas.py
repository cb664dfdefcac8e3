"""A dashboard as users write it, in YAML and in the API."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from portal.alerts.rules.drafts import Severity
from portal.core.http.schemas import Seconds

COLUMNS = 12
MAX_PANELS = 60

PanelKind = Literal["chart", "number", "top", "alerts", "feed", "table"]


class Panel(BaseModel):
    """Each kind reads only its own settings."""

    model_config = ConfigDict(extra="forbid")

    kind: PanelKind
    title: str = Field("", max_length=100)
    x: int = Field(0, ge=0, lt=COLUMNS)
    y: int = Field(0, ge=0, le=1000)
    width: int = Field(6, ge=1, le=COLUMNS)
    height: int = Field(4, ge=1, le=24)
    hierarchy: str = Field("", description="chart, number, top: schema/cube/hierarchy")
    path: list[str] = Field(
        [], max_length=32, description="chart, number, top: the start of a key, each value as JSON"
    )
    measurement: str = ""
    level: str = Field("", description="chart, number: by default the one that suits the range")
    latest: bool = Field(False, description="number: the latest closed slot, rather than the whole range")
    limit: int = Field(10, ge=1, le=100, description="top, alerts")
    ascending: bool = Field(False, description="top")
    severity: list[Severity] = Field([], description="alerts")
    rule: str = Field("", max_length=64, description="alerts; chart: the rule whose thresholds it shows")
    bus: str = Field("", description="feed")
    subject: str = Field("", max_length=1000, description="feed")
    where: str = Field("", max_length=10_000, description="feed, table")
    table: str = Field("", description="table")
    sort: str = Field("", description="table: a column; by default the key")
    descending: bool = Field(False, description="table")


class DashboardDraft(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str = Field("", max_length=100, pattern=r"^[^\x00]*$")
    range: Seconds = Field(3600, ge=1)
    home: bool = Field(False, description="Logins open on it. Only admins can change this.")
    panels: list[Panel] = Field([], max_length=MAX_PANELS)


class DashboardSave(DashboardDraft):
    version: int = Field(0, ge=0, description="The one that was read, or 0 for a new dashboard")


class DashboardInfo(DashboardDraft):
    """Also the frame of the socket's `dashboard` topic."""

    name: str
    owner: str
    version: int
    may_change: bool


class DashboardParam(BaseModel):
    name: str


class WallParam(BaseModel):
    wall: bool = Field(False, description="Also renews the login of the browser that asks")


class DashboardList(BaseModel):
    items: list[DashboardInfo]
    next: str | None
