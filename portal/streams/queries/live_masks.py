"""A live query for a role with masks. Its engine is not given what is hidden, so its results cannot tell."""

from collections.abc import Mapping
from typing import Any

from bus.masks import MASK
from cep.ccl import Select, StreamShape
from cep.ccl.plans.scope import ROW_TIME
from cep.columns import Row, Rows
from cep.lineage import ColumnRead, SelectLineage, window_key
from portal.core.errors import ParameterError
from portal.lineage.access import masks_in
from portal.lineage.exposure import Exposure
from portal.streams.log.keys import REASON
from portal.streams.models import Stream
from portal.streams.origins import stream_holder
from portal.streams.rows import hides_reasons


class QueryMasks:
    def __init__(
        self,
        exposure: Exposure,
        select: Select,
        shapes: Mapping[str, StreamShape],
        streams: Mapping[str, Stream],
    ) -> None:
        """Raises ParameterError for a query that would test a hidden value."""
        self.exposure, self._shapes = exposure, shapes
        self._masks = {name: masks_in(exposure, stream_holder(streams[name])) for name in select.sources}
        lineage = SelectLineage(select, shapes)
        problems = [
            f"the times of {name} come from a field that is masked for your role, so it cannot be queried"
            for name, masks in self._masks.items()
            if masks.hides_time
        ]
        problems += [
            f"{read.column} is masked for your role, so a query can only show it; leave it out of this clause"
            for read in sorted(lineage.tested | set(filter(self._tells_rows_apart, lineage.computed_from)))
            if self._hides(read.stream, read.column)
        ]
        for problem in problems:
            raise ParameterError("ccl", problem, select.start, select.end)
        self._hidden = [any(self._hides(*read[:2]) for read in reads) for reads in lineage.columns.values()]

    def _hides(self, stream: str, column: str) -> bool:
        masks = self._masks[stream]
        if column == ROW_TIME.name:
            return masks.hides_time
        return hides_reasons(masks) if column == REASON.name else masks.hides(column)

    def _tells_rows_apart(self, read: ColumnRead) -> bool:
        """The engine needs a table's key, and the columns after a named window's PER."""
        shape = self._shapes[read.stream]
        return read.column in shape.key or read.column in window_key(shape)

    def keep_hidden(self, earlier: "QueryMasks") -> None:
        """The engine's windows still lack what was hidden before."""
        self._hidden = list(map(max, self._hidden, earlier._hidden))

    def given(self, stream: str, rows: Rows) -> Rows:
        """A row of a table may have one value more, which deletes it."""
        masks, names = self._masks[stream], [column.name for column in self._shapes[stream].columns]
        hidden = [self._hides(stream, name) for name in names]
        is_text = [bool(masks.level(name)) for name in names]
        needed = [self._tells_rows_apart(ColumnRead(stream, name)) for name in names]

        def cell(index: int, value: Any) -> Any:
            if index >= len(names) or (hidden[index] and needed[index]):
                return value
            return None if hidden[index] else MASK if is_text[index] and masks.holds_masked(value) else value

        return Rows(rows.times, [tuple(map(cell, range(len(row)), row)) for row in rows.rows])

    def shown(self, result: Row) -> Row:
        return tuple(
            MASK if is_hidden else value for is_hidden, value in zip(self._hidden, result, strict=True)
        )
