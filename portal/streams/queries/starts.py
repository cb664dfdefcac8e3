"""Where a live query begins in the logs of its streams."""

from collections.abc import Sequence
from typing import NamedTuple

from bus.log import Log, Position
from cep.columns import Rows, Schema
from cep.row_batches import rows_of


class Start(NamedTuple):
    position: Position
    # The time of the first row from there on, if there is one.
    first_us: int | None
    # It has every row of this time and later. None if it has all that there ever were.
    whole_from_us: int | None


async def start_of(
    log: Log, schema: Schema, history: int, lateness_us: int, fed_from_us: int | None
) -> Start:
    """About `history` rows back, or as far as the log reaches. Nothing fed the stream before `fed_from_us`."""
    extent = await log.extent()
    entry = await log.entry_at(max(extent.end - history, extent.first))
    sequence = entry.first if entry else extent.end
    first_us = min(rows_of(entry, schema).times) if entry else None
    whole_from_us: int | None
    if sequence == 1:
        # An adapter that was started again has a later start than the stream's rows.
        whole_from_us = fed_from_us and min(fed_from_us, first_us or fed_from_us)
    elif before := await log.entry_at(sequence - 1):
        whole_from_us = max(before.batch.watermark_us + lateness_us, *rows_of(before, schema).times) + 1
    else:
        whole_from_us = (extent.watermark_us if first_us is None else first_us) + lateness_us + 1
    return Start(extent.position(sequence), first_us, whole_from_us)


def common_cut(starts: Sequence[Start]) -> int | None:
    """The time from which all the streams are whole. None where there is just one, or none lacks anything."""
    cuts = [each.whole_from_us for each in starts if each.whole_from_us is not None]
    return max(cuts) if cuts and len(starts) > 1 else None


def rows_from(time_us: int, rows: Rows) -> Rows:
    if min(rows.times, default=time_us) >= time_us:
        return rows
    kept = [at for at, each in enumerate(rows.times) if each >= time_us]
    return Rows([rows.times[at] for at in kept], [rows.rows[at] for at in kept])
