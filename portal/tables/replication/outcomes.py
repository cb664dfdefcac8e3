"""How conditional writes ended, from the leader to whoever waits for one.

A leader stores an outcome before the write's deltas. If it dies between the two, its successor decides again,
and so the highest epoch's outcome is the true one.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from bus.redis.client import KEY_PREFIX
from cep.columns import Rows
from cep.row_batches import decode_rows, encode_rows
from cep.tables.patches import Outcome
from portal.core.db.connections import shared_redis
from portal.tables.models import Table

_KEPT_SECONDS = 60


def _key(table: Table, condition_id: str) -> str:
    return f"{KEY_PREFIX}table:{table.pk}:outcome:{condition_id}"


async def store_outcomes(table: Table, epoch: int, outcomes: Mapping[str, Outcome]) -> None:
    async with shared_redis().pipeline() as pipeline:
        for condition_id, (is_applied, stored) in outcomes.items():
            rows = encode_rows(table.writes.stored_schema, Rows([], [stored] if stored else []))
            pipeline.hset(_key(table, condition_id), str(epoch), msgspec.msgpack.encode((is_applied, rows)))
            pipeline.expire(_key(table, condition_id), _KEPT_SECONDS)
        await pipeline.execute()


async def read_outcome(table: Table, condition_id: str) -> Outcome | None:
    """Ask once the leader has applied the write."""
    by_epoch: Any = await shared_redis().hgetall(_key(table, condition_id))
    if not by_epoch:
        return None
    is_applied, rows = msgspec.msgpack.decode(by_epoch[max(by_epoch, key=int)], type=tuple[bool, bytes])
    return Outcome(is_applied, next(iter(decode_rows(rows, table.writes.stored_schema).rows), None))
