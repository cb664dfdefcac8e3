"""Shapes that every area's API shares."""

from typing import Literal

from ninja import Schema


class Problem(Schema):
    """The body of every error. `part`, `start` and `end` locate a mistake in a parameter's text."""

    detail: str
    part: str | None = None
    start: int | None = None
    end: int | None = None


class Me(Schema):
    name: str
    role: Literal["viewer", "operator", "admin"]
