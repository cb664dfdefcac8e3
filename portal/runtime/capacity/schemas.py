from typing import Literal

from pydantic import BaseModel, Field

StoreState = Literal["ok", "low", "full"]


class Store(BaseModel):
    """Somewhere that Busboard can run out of room."""

    kind: Literal["memory", "disk"]
    name: str
    state: StoreState
    used_bytes: int
    limit_bytes: int | None
    problem: str = Field("", description="What is the matter, unless the state is ok")
    advice: str = ""


class StorageParams(BaseModel):
    only_trouble: bool = False


class Storage(BaseModel):
    items: list[Store]
