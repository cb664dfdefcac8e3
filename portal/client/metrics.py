"""Metric schemas, facts and queries."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

from portal.client.http import Api

_WAIT_SECONDS = 25


class Node(NamedTuple):
    """A time dimension's value is its slot's start, as ISO 8601 text."""

    cube: str
    hierarchy: str
    level: str
    key: dict[str, Any]
    values: dict[str, Any]
    # The measurements that did not exist for all of its slot, each with the time from which it counts.
    partial: Mapping[str, str] = {}


class Published(NamedTuple):
    accepted: int
    set_aside: int
    # A fact's index, and why it was set aside; up to 100 from each batch.
    reasons: list[tuple[int, str]]


class Schema:
    def __init__(self, api: Api, name: str) -> None:
        self._api = api
        self._path = f"/metrics/schemas/{quote(name, safe='')}"
        # As the route gives it.
        self.description: dict[str, Any] = api.get(self._path)
        self.name = name
        self.attributes = {each["name"]: each["datatype"] for each in self.description["attributes"]}
        self.hierarchies = [each["path"] for each in self.description["hierarchies"]]

    def xml(self) -> str:
        return str(self._api.get(f"{self._path}/xml").decode())

    def publish(self, facts: Iterable[Mapping[str, Any]], *, batch_size: int = 5000) -> Published:
        """Returns once the facts are stored. A batch that has to be sent again counts once."""
        accepted, set_aside, reasons, rest = 0, 0, [], iter(facts)
        while batch := list(map(dict, islice(rest, batch_size))):
            answer = self._api.request(
                "POST", f"{self._path}/facts", body=batch, headers={"Idempotency-Key": uuid4().hex}
            )
            reasons += [(accepted + set_aside + each["index"], each["reason"]) for each in answer["reasons"]]
            accepted, set_aside = accepted + answer["accepted"], set_aside + answer["set_aside"]
        return Published(accepted, set_aside, reasons)

    def query(
        self,
        hierarchy: str,
        level: str = "",
        where: str = "",
        *,
        since: datetime | str = "",
        until: datetime | str = "",
        batch_size: int = 1000,
        streaming: bool = False,
    ) -> Iterator[Node]:
        """`hierarchy` is cube/hierarchy. With `streaming`, each node comes again when it changes, for ever."""
        params = {
            "hierarchy": hierarchy if hierarchy in self.hierarchies else f"{self.name}/{hierarchy}",
            "level": level,
            "where": where,
            "since": since.isoformat() if isinstance(since, datetime) else since,
            "until": until.isoformat() if isinstance(until, datetime) else until,
            "limit": batch_size,
        }
        while True:
            page = self._api.get("/metrics/nodes", **params)
            yield from (Node(*(item[name] for name in Node._fields)) for item in page["items"])
            if page["next"]:
                params["cursor"] = page["next"]
            elif streaming:
                params |= {"cursor": "", "changed_after": page["version"], "wait": _WAIT_SECONDS}
            else:
                return
