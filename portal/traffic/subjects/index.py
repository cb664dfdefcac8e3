"""A web process's copy of a bus's subject tree, brought up to date whenever it is asked for."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from itertools import compress

from bus.log import Entry, Extent, Log
from bus.log.messages import Envelope, envelopes_of
from bus.subjects import Matcher, Syntax
from bus.times import SECOND_US, now_us
from portal.buses.bridge.statistics import MAX_SUBJECTS, Snapshot, load_snapshot
from portal.traffic.subjects.rates import HISTORY_SECONDS
from portal.traffic.subjects.tree import Node, SubjectTree

# A busy bus's first sparklines are short, rather than slow to come.
_HISTORY_MESSAGES = 200_000
_COUNTED_PATTERNS = 32
_RELOAD_ATTEMPTS = 5


class SubjectIndex:
    def __init__(self, bus_name: str, syntax: Syntax, log: Log, admits: Matcher | None = None) -> None:
        self._bus_name = bus_name
        self._admits = admits
        self._syntax = syntax
        self._log = log
        self.tree = SubjectTree(syntax, MAX_SUBJECTS)
        # The first second for which the tree has seen every message.
        self.history_from_second = 0
        self._generation = -1
        self._end = 1
        self._refreshing = asyncio.Lock()
        self._buffered: OrderedDict[str, _BufferedCount] = OrderedDict()

    async def refresh(self) -> Extent:
        """Afterwards the tree counts every message that was readable before."""
        async with self._refreshing:
            extent = await self._log.extent()
            if self._generation != extent.generation or not extent.first <= self._end <= extent.end:
                return await self._reload()
            evicted = self.tree.evicted
            async for entry in self._log.forward(self._end, extent.end):
                await self._add_and_rest(entry)
                # Most of what is still to come would be added only to give way again.
                if self.tree.evicted > evicted and extent.end - self._end > _HISTORY_MESSAGES + MAX_SUBJECTS:
                    return await self._reload()
            self.tree.evict()
            return extent

    async def _reload(self) -> Extent:
        self._generation = -1
        self._buffered.clear()
        for _ in range(_RELOAD_ATTEMPTS):
            snapshot = await load_snapshot(self._log.redis, self._bus_name)
            extent = await self._log.extent()
            if snapshot.end >= extent.first:
                break
            await asyncio.sleep(0.05)  # the bridge is between a large append and its snapshot
        self.tree = SubjectTree(self._syntax, MAX_SUBJECTS)
        self.tree.evicted = snapshot.evicted
        for restored, (name, tally) in enumerate(snapshot.tallies.items(), 1):
            if self._admits is None or self._admits(name):
                self.tree.restore(name, tally.messages, tally.sequence, tally.time_us)
            if restored % 2000 == 0:
                await asyncio.sleep(0)
        recent = await self._log.start_of_time(now_us() - (HISTORY_SECONDS + 1) * SECOND_US)
        start = min(snapshot.end, max(recent, extent.end - _HISTORY_MESSAGES))
        is_whole = start <= recent and (extent.first == 1 or recent > extent.first)
        self.history_from_second = 0
        self._end = extent.end
        async for entry in self._log.forward(start, extent.end):
            if not is_whole and not self.history_from_second:
                self.history_from_second = entry.batch.watermark_us // SECOND_US + 1
            await self._add_and_rest(entry, snapshot)
        self.tree.evict()
        self._generation = extent.generation
        return extent

    async def _add_and_rest(self, entry: Entry, snapshot: Snapshot | None = None) -> None:
        """A second's traffic is folded at once, and other requests must get their many steps in between."""
        began = time.perf_counter()
        self._add(entry, snapshot)
        if (spent := time.perf_counter() - began) > 0.001:
            await asyncio.sleep(spent / 2)

    def _add(self, entry: Entry, snapshot: Snapshot | None = None) -> None:
        second = entry.batch.watermark_us // SECOND_US
        envelopes: Sequence[Envelope] = envelopes_of(entry)
        sequences: Sequence[int] = range(entry.first, entry.end)
        if self._admits:
            shown = [self._admits(envelope.subject) for envelope in envelopes]
            envelopes, sequences = list(compress(envelopes, shown)), list(compress(sequences, shown))
        if snapshot:
            names = [self._syntax.fold(envelope.subject) for envelope in envelopes]
            counted = list(map(snapshot.includes, names, sequences))
            self.tree.add_history(compress(names, counted), second)
            new = [not is_counted for is_counted in counted]
            envelopes, sequences = list(compress(envelopes, new)), list(compress(sequences, new))
        subjects, times = [each.subject for each in envelopes], [each.time_us for each in envelopes]
        self.tree.add(subjects, sequences, times, second)
        self._end = max(self._end, entry.end)

    def matching(self, pattern: str) -> Iterator[Node]:
        """Nodes whose subjects do not overlap, and together are those that match. "" matches all."""
        tree = self.tree
        if pattern in ("", tree.root.pattern):
            yield tree.root
        elif branch := tree.branches.get(pattern):
            yield branch
        elif self._syntax.is_literal(pattern):
            if leaf := tree.leaves.get(self._syntax.literal_prefix(pattern)):
                yield leaf
        else:
            matches = self._syntax.matcher([pattern])
            yield from (leaf for name, leaf in tree.leaves.items() if matches(name))

    async def count_buffered(self, pattern: str, extent: Extent) -> int:
        """How many messages on `pattern` the log still holds. Only the first call reads all of it."""
        if pattern in ("", self.tree.root.pattern) and not self._admits:
            return extent.end - extent.first
        counter = self._buffered.pop(pattern, None) or _BufferedCount(self._syntax, pattern, self._admits)
        self._buffered[pattern] = counter
        if len(self._buffered) > _COUNTED_PATTERNS:
            self._buffered.popitem(last=False)
        return await counter.count(self._log, extent)


class _BufferedCount:
    def __init__(self, syntax: Syntax, pattern: str, admits: Matcher | None) -> None:
        matches = syntax.matcher([pattern or syntax.everything])
        self._matches = (lambda subject: matches(subject) and admits(subject)) if admits else matches
        self._needle = syntax.literal_prefix(pattern).encode()
        self._by_entry: deque[tuple[int, int]] = deque()
        self._end = 1
        self._counting = asyncio.Lock()

    async def count(self, log: Log, extent: Extent) -> int:
        async with self._counting:
            async for entry in log.forward(self._end, extent.end):
                # Most batches of a rare subject are ruled out without being decoded.
                if self._needle in entry.batch.data and (
                    count := sum(self._matches(envelope.subject) for envelope in envelopes_of(entry))
                ):
                    self._by_entry.append((entry.end, count))
                self._end = entry.end
            while self._by_entry and self._by_entry[0][0] <= extent.first:
                self._by_entry.popleft()
            return sum(count for end, count in self._by_entry if end <= extent.end)
