from typing import Literal

from pydantic import BaseModel, Field

from portal.runtime.capacity.schemas import Memory

# waiting: no worker holds it. retrying: it failed, or lost its connection, and is backing off.
# degraded: it runs, but not in full, as when one subscription is denied.
# failed: it has stopped, until it is changed or restarted.
ComponentState = Literal["disabled", "waiting", "starting", "running", "degraded", "retrying", "failed"]


class WorkerStatus(BaseModel):
    name: str
    pid: int
    host: str
    zone: str
    started: str
    components: int
    cpu_percent: float


class ComponentStatus(BaseModel, frozen=True):
    name: str
    kind: str
    state: ComponentState
    worker: str | None
    role: str | None
    part: str = Field(description="A partition's number; for a table's replica, also a slash and its own")
    rate: float
    lag_ms: float
    dropped: int
    last_error: str | None
    last_error_time: str | None


class Status(BaseModel):
    """Also the frame of the socket's `status` topic."""

    workers: list[WorkerStatus]
    components: list[ComponentStatus]
    memory: Memory | None = Field(None, description="Only from `GET /status`, and not for a restricted role")
