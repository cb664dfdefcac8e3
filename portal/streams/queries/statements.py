"""A query's statements, as its partitions run them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cep.ccl import Select, parse_program, plan_select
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
    def all_partitions(self) -> list["StatementShare"]:
        return [self._replace(partition=index) for index in range(self.partitions)]


def shares_of(query: Query, streams: Mapping[str, Stream]) -> Iterator[StatementShare]:
    earlier = Counter[str]()
    catalogue = {name: stream.shape for name, stream in streams.items()} if query.partitions > 1 else None
    for select in parse_program(query.ccl):
        if isinstance(select, Select) and select.target:
            name = f"{statement_prefix(query)}{streams[select.target].pk}:{earlier[select.target]}"
            earlier[select.target] += 1
            count = query.partitions if catalogue and plan_select(select, catalogue).split_key else 1
            yield from StatementShare(name, select, 0, count).all_partitions
