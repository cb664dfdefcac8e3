"""What an adapter would make of recent traffic, before it is saved."""

from typing import NamedTuple

from bus.codecs import UNBOUND, Decoder, TooLargeError
from bus.message import Message
from cep.adapters import InputMapping
from cep.expressions import value_text
from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.streams.adapters.output import output_mapping
from portal.streams.adapters.samples import recent_messages
from portal.streams.log.keys import stream_log
from portal.streams.models import Adapter
from portal.streams.overview import misfit_infos
from portal.streams.rows import newest_rows
from portal.traffic.access import open_bus
from portal.traffic.messages.rows import shorten

_SHOWN = 8
_CELL_CHARACTERS = 80


class Preview(NamedTuple):
    caption: str
    headings: list[str]
    rows: list[list[str | None]]
    warnings: list[str]


async def preview_adapter(principal: Principal, adapter: Adapter) -> Preview:
    return await (_input(principal, adapter) if adapter.direction == Adapter.INPUT else _output(adapter))


async def _input(principal: Principal, adapter: Adapter) -> Preview:
    reader, schema = await open_bus(principal, adapter.bus.name), adapter.stream.schema
    messages = await recent_messages(reader, adapter.subject, _SHOWN)
    if not messages:
        return Preview(f"No recent message on {adapter.subject}. Send one, and preview again.", [], [], [])
    mapping = InputMapping(schema, adapter.sources, reader.decoder)
    rows = await in_thread(mapping.convert, messages)
    warnings = [f"{each.column} is NULL for {each.example}" for each in misfit_infos(mapping.misfits)]
    if mapping.unreadable:
        warnings.append(f"{mapping.unreadable} of these payloads have no fields to read")
    fields = {name for message in messages for name in _field_names(message, reader.decoder)}
    for index, column in enumerate(schema):
        if column.name not in mapping.misfits and all(row[index] is None for row in rows):
            alike = [
                name for name in fields if name.casefold() == column.name.casefold() and name != column.name
            ]
            hint = (
                f"the field is spelled {alike[0]}"
                if alike
                else f"the fields are {shorten(', '.join(sorted(fields)), 200)}"
            )
            warnings.append(f"{column.name} is NULL in every row" + (f"; {hint}" if fields else ""))
    cells = [
        [
            message.subject,
            *(None if value is None else shorten(value_text(value), _CELL_CHARACTERS) for value in row),
        ]
        for message, row in zip(messages, rows, strict=True)
    ]
    headings = ["subject", *(f"{column.name} ({column.type})" for column in schema)]
    return Preview("The latest messages, as rows", headings, cells, warnings)


def _field_names(message: Message, decoder: Decoder) -> list[str]:
    try:
        return [str(name) for name in decoder.values(message)]
    except TooLargeError:
        return []


async def _output(adapter: Adapter) -> Preview:
    log = stream_log(adapter.stream)
    rows, _ = await newest_rows(log, adapter.stream.stored_schema, (await log.extent()).end, _SHOWN)
    if not rows.rows:
        return Preview(f"Stream {adapter.stream} has no rows yet. Preview again when it has.", [], [], [])
    check_subject = adapter.bus.syntax.check_subject
    messages, rejected = output_mapping(adapter).convert(
        rows.rows, lambda message: check_subject(message.subject)
    )
    cells: list[list[str | None]] = [
        [message.subject, shown.format, shown.text]
        for message in messages
        for shown in [UNBOUND.preview(message)]
    ]
    warnings = [f"Not sent: {each.reason} (row {each.example})" for each in rejected]
    return Preview(
        "The latest rows, as messages. Nothing has been sent.",
        ["subject", "format", "payload"],
        cells,
        warnings,
    )
