"""A first simulator, from a request and the reply that it got."""

from bus.codecs import decode
from bus.fields import CONTAINER_TYPES, FieldType, field_text, walk
from bus.message import Message
from bus.programs.definition import Response
from cep.expressions import path_text

_MOST_MAPPINGS = 200
_BY_CHANCE = (FieldType.BOOL, FieldType.NULL)


def propose_response(request: Message, reply: Message | None) -> Response:
    """A reply's field is mapped where the request has the same value: under the same name, or under only one."""
    if reply is None:
        return Response(
            reply=bool(request.reply),
            forward=not request.reply,
            subject="" if request.reply else "simulated",
            fields={"*": "*"},
        )
    sources: dict[str, list[tuple[str, str]]] = {}
    for path, field, _ in walk(decode(request.payload).fields):
        if field.type not in CONTAINER_TYPES:
            sources.setdefault(field_text(field), []).append((field.key, path_text(path)))
    fields: dict[str, str] = {}
    for path, field, _ in walk(decode(reply.payload).fields):
        if field.name and field.type not in CONTAINER_TYPES and len(fields) < _MOST_MAPPINGS:
            same = sources.get(text := field_text(field), [])
            is_telling = len(same) == 1 and len(text) > 2 and field.type not in _BY_CHANCE
            if found := [source for name, source in same if name == field.key or is_telling]:
                fields[path_text(path)] = found[0]
    return Response(reply=True, fields=fields).holding(reply).model_copy(update={"subject": ""})
