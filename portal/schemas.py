"""Shapes that every area's API shares."""

from typing import Literal

from pydantic import BaseModel, Field

# The OpenAPI description of a route that takes a file as its body.
BYTES_BODY = {
    "requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string"}}}}
}


class Problem(BaseModel):
    """The body of every error. `part`, `start` and `end` locate a mistake in a parameter's text."""

    detail: str
    part: str | None = None
    start: int | None = None
    end: int | None = None


class Me(BaseModel):
    name: str
    role: Literal["viewer", "operator", "admin"]


class PageParams(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str = Field("", description="The `next` of the page before")
