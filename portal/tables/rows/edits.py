"""Adding or changing one row, unless somebody else has been there first."""

import asyncio
from contextlib import suppress
from typing import Any
from uuid import uuid4

from bus.masks import MASK
from cep.columns import Row
from cep.expressions import value_text
from cep.json_rows import value_to_json
from cep.tables.patches import OMITTED, Condition, Outcome, merged, unexpected
from portal.accounts.audit import audit
from portal.accounts.roles import Principal
from portal.configuration.plans import Difference
from portal.core.db.connections import in_thread
from portal.core.errors import ConflictError, ParameterError, UnavailableError
from portal.lineage.columns import ColumnMasks
from portal.lineage.services import record_posted
from portal.streams.origins import stream_holder
from portal.streams.rows import typed_row
from portal.tables.access import refuse_masked_values, table_masks
from portal.tables.models import Table
from portal.tables.replication.calls import Line
from portal.tables.replication.outcomes import read_outcome
from portal.tables.rows.writes import append_patches, check_writable
from portal.tables.schemas import TypedWrite
from portal.traffic.messages.rows import shorten

# Longer than a failover.
_PATIENCE_SECONDS = 8
_AUDITED_CHARACTERS = 1000


class RowConflictError(ConflictError):
    def __init__(self, detail: str, differences: list[Difference], *, is_deleted: bool = False) -> None:
        super().__init__(detail)
        self.fields = {"differences": differences, "is_deleted": is_deleted}


def _partial_row(table: Table, cells: dict[str, str | None]) -> Row:
    pairs = zip(table.layout.columns, typed_row(table.writes, cells), strict=True)
    return tuple(value if column.name in cells else OMITTED for column, value in pairs)


def _expected_row(table: Table, cells: dict[str, str | None], masks: ColumnMasks) -> Row:
    """Without what the role cannot see, since a refusal would tell that it was guessed wrong."""
    seen = {name: text for name, text in cells.items() if not (masks and masks.value(name, text) == MASK)}
    return _partial_row(table, seen)


def _text(value: Any) -> str | None:
    return None if value is None else value_text(value_to_json(value))


def _differences(table: Table, stored: Row | None, sent: Row, masks: ColumnMasks) -> list[Difference]:
    """Of the columns that were sent, but for the key. Comparing them only once they are masked gives nothing away."""
    names = [name for name, _ in table.layout.columns]
    (shown,) = masks.rows(names, [stored]) if stored else [(None,) * len(names)]
    return [
        Difference(names[at], _text(shown[at]), _text(sent[at]))
        for at in unexpected(sent, shown)
        if names[at] not in table.key
    ]


def _audited(value: str | None) -> str:
    return "NULL" if value is None else f'"{shorten(value, _AUDITED_CHARACTERS)}"'


async def _audit(
    principal: Principal, table: Table, row: Row, what: str, differences: list[Difference]
) -> None:
    masks, indexes = (
        await table_masks(principal, table),
        zip(table.key, table.layout.key_indexes, strict=True),
    )
    key = ", ".join(f"{name} = {_audited(_text(masks.value(name, row[at])))}" for name, at in indexes)
    changes = [
        f"{each.setting}: {_audited(each.before)} → {_audited(masks.value(each.setting, each.after))}"
        for each in differences
    ]
    await in_thread(audit, principal, "send", f"table {table}", "\n".join([f"row {key} {what}", *changes]))


async def _write(principal: Principal, table: Table, row: Row, condition: Condition) -> Outcome:
    line, (partition,) = Line(table), table.layout.partitions_of([row])
    # Without a leader it would be decided only after its sender has gone.
    await line.check(partition, _PATIENCE_SECONDS)
    await append_patches(table, [row], condition)
    outcome = None
    with suppress(UnavailableError):
        await line.check(partition, _PATIENCE_SECONDS)
        outcome = await read_outcome(table, condition.id)
    if outcome is None:
        await _audit(principal, table, row, "sent, and not confirmed", [])
        raise UnavailableError(
            f"table {table} did not confirm the write; look at the row before you try again"
        )
    if outcome.is_applied:
        differences = _differences(table, outcome.stored, row, await table_masks(principal, table))
        await _audit(principal, table, row, "changed" if outcome.stored else "added", differences)
    return outcome


async def edit_row(principal: Principal, table: Table, request: TypedWrite) -> None:
    check_writable(table)
    if request.is_new and request.expected is not None:
        raise ParameterError("expected", "a new row has no earlier values; give either is_new or expected")
    row, expected = _partial_row(table, request.cells), None
    table.layout.check_keys(given := [merged(row, None)])
    await refuse_masked_values(principal, table, given)
    if request.expected is not None:
        expected = _expected_row(table, request.expected, await table_masks(principal, table))
    await record_posted(stream_holder(table.writes), table.layout.columns, given)
    # A sender who hangs up must not escape the audit list.
    is_applied, stored = await asyncio.shield(_write(principal, table, row, Condition(uuid4().hex, expected)))
    if is_applied:
        return
    if stored is None:
        raise RowConflictError("the row has been deleted since it was read", [], is_deleted=True)
    masks = await table_masks(principal, table)
    if expected is None:
        raise RowConflictError("a row with this key exists", _differences(table, stored, given[0], masks))
    names = [table.layout.columns[at].name for at in unexpected(expected, stored)]
    raise RowConflictError(
        f"{', '.join(names)} changed since the row was read", _differences(table, stored, row, masks)
    )
