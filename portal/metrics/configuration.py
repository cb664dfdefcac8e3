"""The `metrics` and `watches` sections of the YAML, and schema files that are applied by themselves."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from bus.errors import BusboardError
from cep.metrics.schema import SchemaError
from cep.metrics.xml.elements import MAX_SCHEMA_BYTES, xml_text
from cep.metrics.xml.reader import read_schema
from portal.buses.models import Bus
from portal.configuration.items import ConfigurationError, Item, Source
from portal.configuration.sections import SECTIONS, Section
from portal.metrics.models import Schema, Watch
from portal.metrics.services import check_watch
from portal.streams.models import DEFAULT_LATENESS_MS, Stream


def schema_row(xml: str, default_name: str) -> Schema:
    """The row of the schema that the XML names, with this XML. Raises SchemaError."""
    xml = xml.replace("\r\n", "\n").rstrip() + "\n"
    name = read_schema(xml, default_name).name
    row = Schema.objects.filter(name=name).first() or Schema(name=name)
    if row.built_in:
        raise SchemaError(f"{name} is the name of a built-in schema; choose another")
    row.xml = xml
    return row


def _xml_of(item: Item) -> tuple[str, str]:
    """The text, and the name of its file, if it has one."""
    given = item.text("schema")
    if given.startswith("<"):
        return given, ""
    if item.source.folder is None:
        raise item.error("schema", "only `busboard apply` reads files; give the XML itself")
    try:
        with (item.source.folder / Path(given).expanduser()).open("rb") as file:
            return xml_text(file.read(MAX_SCHEMA_BYTES + 1), given, item.source.charset), given
    except OSError as error:
        raise item.error("schema", f"{given} cannot be read: {error.strerror}; check the path") from None


def _read_metrics(item: Item) -> Schema:
    name, file_name = item.text("name", ""), ""
    row = Schema.objects.filter(name=name).exclude(built_in="").first()
    if row is None:
        try:
            xml, file_name = _xml_of(item)
            row = schema_row(xml, name or PurePath(file_name).stem)
        except SchemaError as error:
            raise item.error(
                "schema", f"{file_name or 'its XML'}{',' if error.line else ':'} {error}"
            ) from None
        if name and name != row.name:
            raise item.error(
                "name", f"the XML names the schema {row.name!r}; write the same, or remove this key"
            )
        row.stream = (
            item.named("from", Stream.objects.all(), "stream") if item.optional_text("from") else None
        )
        row.lateness_ms = item.number("lateness_ms", DEFAULT_LATENESS_MS)
        row.partitions = item.number("partitions", 1)
    item.label += f" {row.name!r}"
    row.enabled = item.flag("enabled", True)
    item.refuse_unknown_keys()
    return row


def _export_metrics() -> Iterator[dict[str, Any]]:
    for row in Schema.objects.select_related("stream").exclude(built_in__gt="", enabled=True):
        own = {
            "from": row.stream and row.stream.name,
            "lateness_ms": row.lateness_ms,
            "partitions": row.partitions if row.partitions > 1 else None,
            "schema": row.xml,
        }
        given = {key: value for key, value in own.items() if value is not None and not row.built_in}
        yield {"name": row.name, "enabled": row.enabled, **given}


class _FileOrigin(NamedTuple):
    source: Source

    def place(self) -> str:
        return self.source.name

    def error(self, key: str | None, problem: str) -> ConfigurationError:
        return ConfigurationError(f"{self.place()}{',' if problem.startswith('line ') else ':'} {problem}")


def _read_file(source: Source) -> Iterator[tuple[_FileOrigin, Schema]]:
    """A schema that exists keeps its stream."""
    try:
        yield _FileOrigin(source), schema_row(source.text, PurePath(source.name).stem)
    except SchemaError as error:
        raise _FileOrigin(source).error(None, str(error)) from None


def _read_watch(item: Item) -> Watch:
    given = {"bus": item.named("bus", Bus.objects.all()), "subject": item.text("subject")}
    watch = Watch.objects.filter(**given).first() or Watch(**given)
    item.refuse_unknown_keys()
    try:
        check_watch(watch)
    except BusboardError as error:
        raise item.error("subject", str(error)) from None
    return watch


def _export_watches() -> Iterator[dict[str, Any]]:
    return (
        {"bus": bus, "subject": subject} for bus, subject in Watch.objects.values_list("bus__name", "subject")
    )


SECTIONS.register(
    Section("metrics", "metric schema", _read_metrics, _export_metrics, None, ".xml", _read_file)
)
SECTIONS.register(Section("watches", "watched subject", _read_watch, _export_watches))
