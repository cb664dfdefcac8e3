"""Receiving the notices of a named client connection."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from portal.client.http import Api

_WAIT_SECONDS = 25


def receive(api: Api, connection: str) -> Iterator[dict[str, Any]]:
    """A notice counts as received when the next is asked for, so one that a crash interrupts comes again."""
    path, done = f"/connections/{quote(connection, safe='')}/receive", list[str]()
    while True:
        notices = api.request("POST", path, body={"done": done, "wait": _WAIT_SECONDS})["items"]
        done = [notice["id"] for notice in notices]
        yield from notices
