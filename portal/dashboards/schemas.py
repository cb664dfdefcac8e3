"""What the routes and the socket topic of dashboards take and give."""

from pydantic import BaseModel, Field

from portal.dashboards.specs import DashboardContent


class DashboardSave(DashboardContent):
    version: int = Field(0, ge=0, description="The one that was read, or 0 for a new dashboard")


class DashboardInfo(DashboardContent):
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
