"""Tables, and a replica of one in the program's own memory."""

import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

import msgspec

from bus.log import Position
from cep.tables.copy import Copy
from cep.tables.follower import Follower, FollowerSettings
from cep.tables.protocol import Changes, Checked, read_said
from portal.client.http import Api, ClientError

Record = dict[str, Any]

_decode_changes = msgspec.msgpack.Decoder(tuple[str, list[Changes]]).decode


class Change(NamedTuple):
    """`old` is None for an insert, and `new` for a deletion."""

    old: Record | None
    new: Record | None


class Table:
    def __init__(self, api: Api, name: str) -> None:
        self._api, self._path = api, f"/tables/{quote(name, safe='')}"
        # As the route gives it.
        self.description: dict[str, Any] = api.get(self._path)

    def upsert(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self._api.request("PUT", f"{self._path}/rows", body=list(map(dict, rows)))

    def delete(self, keys: Iterable[Mapping[str, Any]]) -> None:
        self._api.request("DELETE", f"{self._path}/rows", body=list(map(dict, keys)))

    def import_file(self, path: str | Path, **options: Any) -> Record:
        """Columns that the file lacks keep their values. `options` are the route's, such as `dry_run`."""
        file = Path(path)
        written: Record = self._api.request(
            "POST", f"{self._path}/import", {"file_name": file.name} | options, file.read_bytes()
        )
        return written

    def rows(self, where: str = "") -> Iterator[Record]:
        return self._api.items(f"{self._path}/rows", where=where, limit=1000)

    def follower(self, *, batch_size: int = 5000, check_seconds: float = 1) -> "TableFollower":
        return TableFollower(
            self._api, self._path, self.description["partitions"], FollowerSettings(batch_size, check_seconds)
        )


class TableFollower:
    """It does nothing by itself: the program calls `poll`, and reads between the calls."""

    def __init__(self, api: Api, path: str, partitions: int, pace: FollowerSettings) -> None:
        self._api, self._table_path, self._path, self._pace = api, path, f"{path}/replication", pace
        self._followers = [Follower(each, pace, uuid4().hex) for each in range(partitions)]
        self._position: Position | None = None

    @property
    def is_loaded(self) -> bool:
        return not any(each.is_loading for each in self._followers)

    @property
    def positions(self) -> list[int]:
        """The number of each partition's last change."""
        return [each.copy.number if each.copy else 0 for each in self._followers]

    @property
    def repairs(self) -> int:
        return sum(each.repairs for each in self._followers)

    def _copies(self) -> list[Copy]:
        return [each.copy for each in self._followers if each.copy]

    def __len__(self) -> int:
        return sum(len(copy.rows) for copy in self._copies())

    def __iter__(self) -> Iterator[Record]:
        return (_record(copy, row) for copy in self._copies() for row in list(copy.rows.values()))

    def get(self, *key: Any) -> Record | None:
        wanted = key if len(key) > 1 else key[0]
        return next(
            (_record(copy, copy.rows[wanted]) for copy in self._copies() if wanted in copy.rows), None
        )

    def reload(self) -> None:
        for follower in self._followers:
            follower.reload()

    def poll(self, wait_seconds: float = 1) -> list[Change]:
        """Loads, checks and repairs as needed, and applies what has changed. A load counts as changes too."""
        changes = self._check()
        assert self._position
        answer = self._api.get(
            self._path, position=self._position.token(), wait=0 if changes else wait_seconds
        )
        token, batches = _decode_changes(answer)
        self._position = Position.parse(token)
        for batch in (each for each in batches if each.partition < len(self._followers)):
            follower = self._followers[batch.partition]
            if copy := follower.copy:
                follower.on_changes(batch.deltas(copy.layout))
                changes += [_change(copy, old, copy, new) for old, new in follower.catch_up() if old != new]
        return changes

    def _check(self) -> list[Change]:
        before, changes = self._copies(), list[Change]()
        try:
            for follower in self._followers:
                changes += self._ask(follower)
        except ClientError:
            if self._api.get(self._table_path)["partitions"] == len(self._followers):
                raise
        else:
            if len({copy.layout.generation for copy in (*before, *self._copies())}) <= 1 and all(
                copy.layout.partitions == len(self._followers) for copy in self._copies()
            ):
                return changes
        return self._load_anew(before)

    def _load_anew(self, before: list[Copy]) -> list[Change]:
        """The table has another key or number of partitions, so rows are told apart by their values."""
        count, self._position = self._api.get(self._table_path)["partitions"], None
        self._followers = [Follower(each, self._pace, uuid4().hex) for each in range(count)]
        self._check()
        olds, news = (
            {row: copy for copy in each for row in copy.rows.values()} for each in (before, self._copies())
        )
        gone = [Change(_record(copy, row), None) for row, copy in olds.items() if row not in news]
        return gone + [Change(None, _record(copy, row)) for row, copy in news.items() if row not in olds]

    def _ask(self, follower: Follower) -> Iterator[Change]:
        before = follower.copy
        while request := follower.request(time.monotonic()):
            reply = read_said(self._api.request("POST", self._path, body=msgspec.msgpack.encode(request)))
            if (
                isinstance(reply, Checked)
                and follower.on_reply(reply, time.monotonic())
                and (copy := follower.copy)
            ):
                position, before = Position.parse(follower.position), before or Copy(copy.layout)
                is_earlier = (
                    not self._position
                    or position.generation != self._position.generation
                    or position < self._position
                )
                self._position = position if is_earlier else self._position
                pairs = ((before.rows.get(key), copy.rows.get(key)) for key in before.rows | copy.rows)
                yield from (_change(before, old, copy, new) for old, new in pairs if old != new)
                return


def _record(copy: Copy, row: bytes) -> Record:
    return dict(zip((column.name for column in copy.layout.columns), copy.decoded([row])[0], strict=True))


def _change(before: Copy, old: bytes | None, after: Copy, new: bytes | None) -> Change:
    return Change(_record(before, old) if old else None, _record(after, new) if new else None)
