"""Message lists and comparison rules, as users write them."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from bus.errors import BusboardError
from bus.files import read_file, read_messages
from bus.files.lines import write_line
from bus.limits import MIB
from bus.log.messages import message_size
from bus.message import Message
from bus.text.sizes import size_text
from portal.configuration.items import Item
from portal.configuration.specs import Name, Setting, Spec

MAX_LIST_MESSAGES = 100_000
MAX_LIST_BYTES = 256 * MIB

Owner = Annotated[
    str,
    Field(
        "",
        max_length=200,
        description="Who made it. Any operator may edit it. Left empty, the owner stays.",
    ),
]


def within_limits(messages: Iterable[Message]) -> list[Message]:
    """Reads no further than a list can hold."""
    taken: list[Message] = []
    size = 0
    for message in messages:
        taken.append(message)
        size += message_size(message)
        if len(taken) > MAX_LIST_MESSAGES or size > MAX_LIST_BYTES:
            raise BusboardError(
                f"a list holds up to {MAX_LIST_MESSAGES:,} messages or {size_text(MAX_LIST_BYTES)}, "
                f"and message {len(taken):,} is past that; split the messages into several lists"
            )
    return taken


def _messages_from(given: Any) -> list[Message]:
    """Message lines, or messages that have been read already."""
    if isinstance(given, list) and all(isinstance(each, Message) for each in given):
        return within_limits(given)
    try:
        if not isinstance(given, str):
            raise BusboardError("expected message lines here, as one text")
        return within_limits(read_file(io.BytesIO(given.encode()), "messages.jsonl"))
    except BusboardError as error:
        raise ValueError(str(error)) from None


def _as_lines(messages: list[Message]) -> str:
    return "".join(write_line(message).decode() + "\n" for message in messages)


def _read_messages(item: Item, key: str) -> str | list[Message] | None:
    lines, path = item.optional_text(key), item.optional_text("messages_file")
    if not path:
        return lines
    if lines:
        raise item.error("messages_file", "messages is given too; keep one")
    if item.source.folder is None:
        raise item.error("messages_file", "only `busboard apply` reads files; give the lines as messages")
    try:
        return within_limits(read_messages(item.source.folder / Path(path).expanduser(), item.source.charset))
    except BusboardError as error:
        raise item.error("messages_file", str(error)) from None


_Messages = Annotated[
    list[Message],
    PlainValidator(_messages_from),
    PlainSerializer(_as_lines),
    WithJsonSchema({"type": "string"}),
]


class ListSpec(Spec):
    name: Name
    owner: Owner
    messages: Annotated[_Messages | None, Setting(read=_read_messages)] = Field(
        None,
        description="[Message lines](files.md), or under `messages_file` any message file, relative to this one. "
        "With neither, the list keeps the messages that it has.",
    )


class ToleranceSpec(Spec):
    path: str = ""
    absolute: float = 0
    relative: float = 0


class PatternSpec(Spec):
    path: str
    pattern: str


class ComparisonSpec(Spec):
    """bus.comparison.Rules under a name."""

    name: Name
    ignore: Annotated[list[str], Setting(rows=3, placeholder="sent_at\n**.id")] = Field(
        [], description="Paths whose values do not count."
    )
    ignore_field_order: bool = Field(False, description="Of a message's fields.")
    ignore_item_order: bool = Field(False, description="Of an array's items.")
    ignore_message_order: bool = Field(False, description="Of a list's messages.")
    tolerances: Annotated[
        list[ToleranceSpec], Setting(rows=3, placeholder="- {path: price, absolute: 0.01}")
    ] = Field(
        [],
        description="Numbers at a `path`, or all, are the same within an `absolute` amount or a `relative` share.",
    )
    patterns: Annotated[
        list[PatternSpec], Setting(rows=3, placeholder="- {path: id, pattern: 'ORD-[0-9]+'}")
    ] = Field(
        [],
        description="The values at a `path` need not be equal, but each must match the `pattern` as a whole.",
    )
    compare_subjects: bool = Field(True, description="Another subject is a difference.")
    compare_replies: bool = Field(False, description="Another reply subject is a difference.")
    compare_headers: bool = Field(True, description="Other headers are a difference.")
