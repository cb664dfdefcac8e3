"""Each subject's count and last message.

They are a fold over the bus's log. The bridge stores a snapshot now and then, always before the log
moves on, and a reader adds the log's tail to it. A record names the last sequence number that it
includes, so a snapshot can be written in chunks and still count every message once.
"""

import asyncio
import struct
import time
from collections import Counter, OrderedDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple, NoReturn

import msgspec
from redis.asyncio import Redis

from bus.limits import MIB, read_limit
from bus.log import BLOCK_MS, REST_MS, Entry, Fence, Log, Tail, script_refusals
from bus.log.messages import envelopes_of, messages_of
from bus.log.spill.keys import MEMORY_KEY
from bus.message import Message
from bus.redis.client import KEY_PREFIX, REDIS_FAILURES, lua
from bus.subjects import Syntax
from portal.core.db.sql import chunks

MAX_SUBJECTS = read_limit("BUSBOARD_MAX_SUBJECTS", 100_000)
LAST_MESSAGES_BYTES = read_limit("BUSBOARD_LAST_MESSAGES_BYTES", 128 * MIB)

_SNAPSHOT_SECONDS = 5
_CHUNK_SUBJECTS = 1000
# More than a bridge logs between two looks at its statistics.
_APPENDS_BYTES = 8 * MIB
_HEADER = struct.Struct(">qqqI")
_LENGTH = struct.Struct(">I")
_STORE = lua("portal.buses.bridge", "store_subjects")
_SCAN = lua("portal.buses.bridge", "scan_subjects")
_ERASE = lua("portal.buses.bridge", "erase_last")
_encode = msgspec.msgpack.Encoder().encode


class Tally(NamedTuple):
    """The header of a stored record. The last message follows it, unless `kept_bytes` is 0."""

    messages: int
    sequence: int
    time_us: int
    kept_bytes: int


class Snapshot(NamedTuple):
    end: int
    evicted: int
    tallies: OrderedDict[str, Tally]  # the longest idle first

    def includes(self, name: str, sequence: int) -> bool:
        return sequence < self.end or (name in self.tallies and sequence <= self.tallies[name].sequence)


def statistics_keys(bus_name: str) -> list[str]:
    return [f"{KEY_PREFIX}subjects:{bus_name}:{part}" for part in ("records", "meta", "barred")]


async def load_snapshot(redis: Redis, bus_name: str) -> Snapshot:
    records_key, meta_key, _ = statistics_keys(bus_name)
    # Read before the records, which can then only be newer than it.
    end, evicted = await redis.hmget(meta_key, ["end", "evicted"])
    scan = redis.register_script(_SCAN)
    tallies: dict[str, Tally] = {}
    cursor = None
    while cursor != b"0":
        cursor, found = await scan([records_key], [cursor or 0, _HEADER.size])
        for subject, header in zip(found[::2], found[1::2], strict=True):
            tallies[subject.decode()] = Tally._make(_HEADER.unpack(header))
    by_age = OrderedDict(sorted(tallies.items(), key=lambda item: item[1].sequence))
    return Snapshot(int(end or 1), int(evicted or 0), by_age)


async def subject_names(bus_name: str, syntax: Syntax, log: Log) -> set[str]:
    snapshot = await load_snapshot(log.redis, bus_name)
    names = set(snapshot.tallies)
    async for entry in log.forward(snapshot.end, (await log.extent()).end):
        names.update(map(syntax.fold, {envelope.subject for envelope in envelopes_of(entry)}))
    return names


async def load_last_message(redis: Redis, bus_name: str, name: str) -> tuple[int, Message] | None:
    """The message and its sequence number, as of the last snapshot."""
    record: Any = await redis.hget(statistics_keys(bus_name)[0], name)
    if not record or len(record) == _HEADER.size:
        return None
    sequence = Tally._make(_HEADER.unpack_from(record)).sequence
    return sequence, msgspec.msgpack.decode(record[_HEADER.size :], type=Message)


async def bar_last_messages(redis: Redis, bus_name: str, sequences: Iterable[int]) -> None:
    """Keeps these out of the next snapshot, for which the bridge may be holding them."""
    for some in chunks(list(sequences), _CHUNK_SUBJECTS):
        await redis.zadd(statistics_keys(bus_name)[2], {str(each): each for each in some})


async def erase_last_messages(redis: Redis, bus_name: str, sequences: Mapping[str, int]) -> None:
    """By the names of their subjects."""
    for some in chunks(list(sequences.items()), _CHUNK_SUBJECTS):
        await redis.register_script(_ERASE)(
            statistics_keys(bus_name)[:1], [part for each in some for part in each]
        )


class StatisticsWriter:
    def __init__(self, bus_name: str, syntax: Syntax, log: Log, fence: Fence) -> None:
        self._bus_name = bus_name
        self._syntax, self._fold = syntax, syntax.fold
        self._log = log
        self._fence = fence
        self._store = log.redis.register_script(_STORE)
        # The count and the kept bytes of each, the longest idle first.
        self._tallies: dict[str, tuple[int, int]] = {}
        self._evicted = self._kept_bytes = 0
        self._end = 1
        self._new_counts: Counter[str] = Counter()
        self._new_last: dict[str, tuple[int, Message]] = {}
        self._new_bytes = 0
        self._unstored: dict[str, bytes] = {}
        self._due_at = 0.0

    async def recover(self) -> None:
        snapshot = await load_snapshot(self._log.redis, self._bus_name)
        self._tallies = {name: (each.messages, each.kept_bytes) for name, each in snapshot.tallies.items()}
        self._kept_bytes, self._evicted = sum(size for _, size in self._tallies.values()), snapshot.evicted
        extent = await self._log.extent()
        async for entry in self._log.forward(snapshot.end, extent.end):
            for sequence, message in enumerate(messages_of(entry), entry.first):
                if not snapshot.includes(self._fold(message.subject), sequence):
                    self._new_counts[message.subject] += 1
                    self._new_last[message.subject] = (sequence, message)
        self._end = extent.end

    async def follow(self) -> NoReturn:
        """In the place of `recover` and `add`, for a log that others write to as well."""
        await self.recover()
        tail = Tail(self._log, (await self._log.extent()).position(self._end))
        while True:
            try:
                for item in await tail.read(BLOCK_MS if self._new_bytes else REST_MS):
                    if isinstance(item, Entry) and item.batch.size:
                        self.add(messages_of(item), item.end, len(item.batch.data))
                if self._new_bytes and self.is_due:
                    await self.store()
            except REDIS_FAILURES:  # the bridge reports it, and must keep its connection
                await asyncio.sleep(1)

    def add(
        self, messages: Sequence[Message], end: int, size_bytes: int, subjects: Sequence[str] = ()
    ) -> None:
        """The hot path: the work for each distinct subject waits for the snapshot."""
        subjects = subjects or [message.subject for message in messages]
        self._new_counts.update(subjects)
        self._new_last.update(zip(subjects, enumerate(messages, end - len(messages)), strict=True))
        self._new_bytes += size_bytes
        self._end = end

    @property
    def is_due(self) -> bool:
        return self._new_bytes > self._log.budget_bytes // 4 or time.monotonic() >= self._due_at

    @property
    def is_overdue(self) -> bool:
        """The log must not grow further before the next snapshot is stored."""
        return self._new_bytes > max(
            self._log.budget_bytes // 4, self._log.budget_bytes // 2 - _APPENDS_BYTES
        )

    async def store(self) -> None:
        """Can be called again after Redis has failed. Messages may be added meanwhile."""
        self._settle(await self._most_kept_bytes())
        end, settled_bytes = self._end, self._new_bytes
        keys = [*statistics_keys(self._bus_name), self._fence.key]
        parts: list[Collection[bytes]] = [[name.encode() for name in self._unstored], self._unstored.values()]
        # One argument for many, since redis-py takes longer over each than all the rest does.
        columns = [each for part in parts for each in (map(_LENGTH.pack, map(len, part)), part)]
        framed = chain.from_iterable(zip(*columns, strict=True))
        with script_refusals():
            while chunk := b"".join(islice(framed, len(columns) * _CHUNK_SUBJECTS)):
                await self._store(keys, [self._fence.epoch, "", "", chunk])
            await self._store(keys, [self._fence.epoch, end, self._evicted])
        self._unstored = {}
        self._new_bytes -= settled_bytes
        self._due_at = time.monotonic() + _SNAPSHOT_SECONDS

    async def _most_kept_bytes(self) -> int:
        """Last messages count against the installation's memory budget."""
        growth = await self._log.redis.hget(MEMORY_KEY, "growth") if self._new_last else None
        most = LAST_MESSAGES_BYTES if growth is None else max(self._kept_bytes + int(growth), MIB)
        return min(most, LAST_MESSAGES_BYTES)

    def _settle(self, most_kept_bytes: int) -> None:
        """It runs for each distinct subject, so it calls nothing in Python but to fold an inbox."""
        tallies, counts, unstored, pack = self._tallies, self._new_counts, self._unstored, _HEADER.pack
        kept_bytes, folded = self._kept_bytes, self._syntax.inbox_prefix or ()
        for sequence, message in sorted(self._new_last.values(), key=itemgetter(0)):
            name = message.subject
            count = counts[name]
            if name.startswith(folded):
                name = self._fold(name)
            if earlier := tallies.pop(name, None):
                count += earlier[0]
                kept_bytes -= earlier[1]
            kept = _encode(message) if kept_bytes + len(message.payload) <= most_kept_bytes else b""
            kept_bytes += (size := len(kept))
            tallies[name] = count, size
            unstored[name] = pack(count, sequence, message.time_us, size) + kept
        for name in list(islice(tallies, max(len(tallies) - MAX_SUBJECTS, 0))):
            kept_bytes -= tallies.pop(name)[1]
            self._evicted += 1
            unstored[name] = b""
        self._kept_bytes, self._new_counts, self._new_last = kept_bytes, Counter(), {}
