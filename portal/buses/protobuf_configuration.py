"""The `protobuf` section of the YAML."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError

from portal.buses.models import MAX_DESCRIPTOR_SET_BYTES, Bus, ProtobufSchema
from portal.configuration.items import Item
from portal.configuration.sections import Section

_INLINE, _FILE = "descriptor_set", "descriptor_set_file"


def _read_schema(item: Item) -> ProtobufSchema:
    name = item.name()
    schema = ProtobufSchema.objects.filter(name=name).first() or ProtobufSchema(name=name)
    schema.bus = item.named("bus", Bus.objects.all())
    encoded, path = item.optional_text(_INLINE), item.optional_text(_FILE)
    bindings = [_read_binding(each) for each in item.items("bindings", item.label)]
    item.refuse_unknown_keys()
    if encoded and path:
        raise item.error(_FILE, f"{_INLINE} is given too; keep one")
    content = _read_file(item, path) if path else _from_base64(item, encoded)
    try:
        schema.set_descriptor_set(content)
    except ValidationError as error:
        raise item.error(_FILE if path else _INLINE, error.messages[0]) from None
    try:
        schema.set_bindings(bindings)
    except ValidationError as error:
        raise item.error("bindings", error.messages[0]) from None
    return schema


def _read_binding(item: Item) -> list[str]:
    binding = [item.text("subject"), item.text("type")]
    item.refuse_unknown_keys()
    return binding


def _read_file(item: Item, path: str) -> bytes:
    if item.source.folder is None:
        raise item.error(_FILE, f"only `busboard apply` reads files; give it in Base64 as {_INLINE}")
    full_path = item.source.folder / Path(path).expanduser()
    try:
        with full_path.open("rb") as file:
            return file.read(MAX_DESCRIPTOR_SET_BYTES + 1)
    except OSError as error:
        raise item.error(_FILE, f"{full_path} cannot be read: {error.strerror}; check the path") from None


def _from_base64(item: Item, encoded: str | None) -> bytes:
    if not encoded:
        raise item.error(None, f"give a path as {_FILE}, or the content in Base64 as {_INLINE}")
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise item.error(_INLINE, f"{encoded[:40]!r} is not Base64; give a path as {_FILE}") from None


def _export_schemas() -> Iterator[dict[str, Any]]:
    for schema in ProtobufSchema.objects.select_related("bus"):
        yield {
            "name": schema.name,
            "bus": schema.bus.name,
            "bindings": [{"subject": pattern, "type": name} for pattern, name in schema.bindings],
            _INLINE: base64.encodebytes(schema.descriptor_set).decode(),
        }


SECTION = Section("protobuf", "Protobuf schema", _read_schema, _export_schemas)
