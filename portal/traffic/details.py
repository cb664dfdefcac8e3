"""One message opened up: its fields, its text, and what differs from another. No I/O."""

from collections.abc import Iterable
from itertools import islice

from bus.codecs import FORMATS, CodecError, decode, detect, to_text
from bus.difference import Difference, differences
from bus.fields import CONTAINER_TYPES, NUMBER_TYPES, Field, Node, field_text, walk
from bus.limits import MAX_DECODED_BYTES, size_text
from bus.message import Message
from bus.times import format_time
from cep.expressions import path_text, vocabulary
from portal.errors import ParameterError
from portal.traffic.rows import shorten
from portal.traffic.schemas import Change, Completion, FieldNode, MessageDetail

MAX_FIELDS = 5000
MAX_CHANGES = 1000
_VALUE_CHARACTERS = 2000
_TEXT_CHARACTERS = 200_000
_COMPLETED_FIELDS = 500
_SAMPLED_PAYLOAD_BYTES = 64 * 1024

TOO_LARGE = (
    f"larger than {size_text(MAX_DECODED_BYTES)}, the most that is decoded (BUSBOARD_MAX_DECODED_BYTES)"
)


def chosen_format(name: str) -> str | None:
    if name and name != "empty" and name not in FORMATS:
        raise ParameterError("format", f"there is no format {name[:40]!r}; use one of {', '.join(FORMATS)}")
    return name if name in FORMATS else None


def message_text(payload: bytes, format_name: str | None) -> str:
    """A payload too large to decode is given as it is, since decoding it would stall the process."""
    return (
        payload.decode(errors="replace")
        if len(payload) > MAX_DECODED_BYTES
        else to_text(payload, format_name)
    )


def message_detail(message_id: str, message: Message, format_name: str | None) -> MessageDetail:
    payload, detected = message.payload, detect(message.payload)
    fields: list[Field] = []
    problem, text = None, ""
    try:
        if len(payload) > MAX_DECODED_BYTES:
            problem = f"This payload is {TOO_LARGE}. Its text, hex and download are whole."
        else:
            fields = decode(payload, format_name).fields
        text = message_text(payload, format_name)
    except CodecError as error:
        problem = f"This is not {format_name}: {error}"
    nodes = walk(fields)
    return MessageDetail(
        id=message_id,
        subject=message.subject,
        reply=message.reply,
        time=format_time(message.time_us),
        headers=list(message.headers),
        size=len(payload),
        format=format_name or detected,
        detected=detected,
        formats=list(FORMATS),
        problem=problem,
        fields=[_field_node(node) for node in islice(nodes, MAX_FIELDS)],
        fields_omitted=sum(1 for _ in nodes),
        text=text[:_TEXT_CHARACTERS],
        text_cut=len(text) > _TEXT_CHARACTERS,
    )


def _field_node(node: Node) -> FieldNode:
    field, text = node.field, field_text(node.field)
    last = node.path[-1]
    return FieldNode(
        depth=node.depth,
        name=field.name if field.name is not None else f"[{last}]" if isinstance(last, int) else last,
        id=field.id or None,
        type=field.type,
        value=text[:_VALUE_CHARACTERS],
        cut=len(text) > _VALUE_CHARACTERS,
        path=path_text(node.path),
        numeric=field.type in NUMBER_TYPES,
        children=len(field.value) if field.type in CONTAINER_TYPES else 0,
    )


def changes_between(before: Message, after: Message) -> tuple[list[Change], int]:
    """The first changes, and how many more there are."""
    found = differences(decode(before.payload).fields, decode(after.payload).fields)
    return [_change(difference) for difference in found[:MAX_CHANGES]], max(len(found) - MAX_CHANGES, 0)


def _change(difference: Difference) -> Change:
    before, after = difference.before, difference.after

    def side(field: Field | None) -> str | None:
        if field is None:
            return None
        text = shorten(field_text(field), _VALUE_CHARACTERS)
        if before and after and before.type is not after.type:
            return f"{text} ({field.type})"
        return f"{text} (id {field.id})" if before and after and before.id != after.id else text

    return Change(
        path=path_text(difference.path), kind=difference.kind.value, before=side(before), after=side(after)
    )


def completions(samples: Iterable[Message]) -> list[Completion]:
    """The fields and headers of the samples, then the language's own words."""
    types: dict[str, str] = {}
    for message in samples:
        if len(message.payload) <= _SAMPLED_PAYLOAD_BYTES and len(types) < _COMPLETED_FIELDS:
            for node in islice(walk(decode(message.payload).fields), _COMPLETED_FIELDS):
                # An array's first item stands for the others.
                if not any(isinstance(part, int) and part for part in node.path):
                    types.setdefault(path_text(node.path), node.field.type)
        types |= {f"$headers.{path_text([name])}": "header" for name, _ in message.headers}
    fields = [Completion(label=path, kind="field", detail=kind) for path, kind in types.items()]
    words = [Completion(label=word.name, kind=word.kind, detail=word.description) for word in vocabulary()]
    return fields[: 2 * _COMPLETED_FIELDS] + words
