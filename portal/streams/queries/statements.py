"""A query's statements, as its partitions run them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from cep.ccl import CclError, CreateStream, Select, parse_program, plan_select
from cep.expressions.comparisons import as_stored
from cep.shares import Share
from portal.streams.log.keys import statement_prefix
from portal.streams.models import Query, Stream


class StatementShare(NamedTuple):
    """One that cannot be split runs whole in the first partition."""

    statement_name: str
    select: Select
    partition: int = 0
    partitions: int = 1

    @property
    def name(self) -> str:
        """Under which it writes, holds its inputs and keeps its snapshot."""
        own = f"/{self.partition + 1}of{self.partitions}" if self.partitions > 1 else ""
        return self.statement_name + own

    @property
    def keys(self) -> Share | None:
        return share_in(self.name)

    @property
    def all_partitions(self) -> list["StatementShare"]:
        return [self._replace(partition=index) for index in range(self.partitions)]


def share_in(name: str) -> Share | None:
    """The keys of the partition that has this name; None for a whole statement."""
    number, _, count = name.partition("/")[2].partition("of")
    return Share(int(number) - 1, int(count)) if count else None


def named_selects(query: Query, streams: Mapping[str, Stream]) -> Iterator[tuple[str, Select]]:
    """Of those whose targets exist."""
    earlier = Counter[str]()
    for select in parse_program(query.ccl):
        if isinstance(select, Select) and select.target and select.target in streams:
            yield f"{statement_prefix(query)}{streams[select.target].pk}:{earlier[select.target]}", select
            earlier[select.target] += 1


def shares_of(query: Query, streams: Mapping[str, Stream]) -> Iterator[StatementShare]:
    catalogue = {name: stream.shape for name, stream in streams.items()} if query.partitions > 1 else None
    for name, select in named_selects(query, streams):
        with as_stored():
            count = query.partitions if catalogue and plan_select(select, catalogue).split_key else 1
        yield from StatementShare(name, select, 0, count).all_partitions


class Definer(NamedTuple):
    query: Query
    statement: CreateStream | Select


def definers(queries: Iterable[Query], streams: Mapping[str, Stream]) -> dict[str, Definer]:
    """For each stream that follows a query, what gives it its columns: a CREATE, or else the first INSERT."""
    found = []
    for query in sorted(queries, key=attrgetter("pk")):
        with suppress(CclError):  # `settle` says what is wrong
            found += [Definer(query, each) for each in parse_program(query.ccl)]
    defining: dict[str, Definer] = {}
    for each in sorted(found, key=lambda each: isinstance(each.statement, Select)):
        name = (each.statement.target or "") if isinstance(each.statement, Select) else each.statement.name
        if name in streams and streams[name].derived:
            defining.setdefault(name, each)
    return defining
