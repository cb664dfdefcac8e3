"""The `streams`, `queries` and `adapters` sections of the YAML."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from bus.certified.settings import Certification
from bus.errors import BusboardError
from portal.buses.models import Bus
from portal.configuration.items import ConfigurationError, Item
from portal.configuration.sections import FINAL_CHECKS, SECTIONS, Origin, Section
from portal.streams.dataflow import DataflowError, settle
from portal.streams.models import DEFAULT_LATENESS_MS, Adapter, Query, Stream
from portal.streams.queries import ccl_files
from portal.streams.typed_columns import read_columns


def _read_stream(item: Item) -> Stream:
    name = item.name()
    stream = Stream.objects.filter(name=name).first() or Stream(name=name)
    if refusal := stream.refusal_to_change():
        raise item.error("name", refusal)
    stream.schema = read_columns(item)
    stream.description, stream.keep, stream.derived = (
        item.text("description", ""),
        item.text("keep", ""),
        False,
    )
    stream.time_column = item.text("time_column", "")
    stream.time = item.choice(
        "time", list(dict(Stream.TIME_SOURCES)), "column" if stream.time_column else "adapter"
    )
    lateness = item.optional_text("lateness_ms")
    if stream.time != "column" and (stream.time_column or lateness):
        key = "time_column" if stream.time_column else "lateness_ms"
        raise item.error(
            key,
            f"this has no effect while a row's time is the {stream.time}'s; remove it, or set time_column",
        )
    stream.lateness_ms = item.number("lateness_ms", DEFAULT_LATENESS_MS)
    item.refuse_unknown_keys()
    return stream


def _export_streams() -> Iterator[dict[str, Any]]:
    written = {name for query in Query.objects.all() for name in query.writes}
    # A query brings back the streams that it writes, but nothing brings back one whose query is gone.
    for stream in Stream.objects.filter(table_name="").exclude(derived=True, name__in=written):
        timing: dict[str, Any] = {"time": "server"} if stream.time == "server" else {}
        if stream.time == "column":
            timing = {"time_column": stream.time_column, "lateness_ms": stream.lateness_ms}
        yield {
            "name": stream.name,
            "columns": dict(stream.columns),
            **timing,
            **_those_set(stream, "keep", "description"),
        }


def _those_set(row: object, *names: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names if getattr(row, name)}


def _read_query(item: Item) -> Query:
    name = item.name()
    query = Query.objects.filter(name=name).first() or Query(name=name)
    query.ccl, query.enabled = item.text("ccl"), item.flag("enabled", True)
    query.partitions = item.number("partitions", 1)
    item.refuse_unknown_keys()
    return query


def _export_queries() -> Iterator[dict[str, Any]]:
    return (
        {"name": query.name, "ccl": query.ccl, "enabled": query.enabled}
        | ({"partitions": query.partitions} if query.partitions > 1 else {})
        for query in Query.objects.order_by("pk")
    )


def _read_adapter(item: Item) -> Adapter:
    name = item.name()
    adapter = Adapter.objects.filter(name=name).first() or Adapter(name=name)
    adapter.direction = item.choice("direction", list(dict(Adapter.DIRECTIONS)))
    adapter.bus, adapter.stream = (
        item.named("bus", Bus.objects.all()),
        item.named("stream", Stream.objects.all()),
    )
    adapter.enabled = item.flag("enabled", True)
    if adapter.direction == Adapter.INPUT:
        adapter.subject, adapter.sources = item.text("subject"), dict(item.pairs("columns") or ())
        adapter.subject_column, adapter.format, adapter.control_subjects = "", "json", []
    else:
        adapter.subject, adapter.subject_column = item.text("subject", ""), item.text("subject_column", "")
        adapter.control_subjects = item.texts("control_subjects") or []
        adapter.format = item.choice("format", list(dict(Adapter.FORMATS)), "json")
        if item.optional_text("format") and adapter.format != adapter.output_format:
            title = adapter.bus.bus_kind.title
            raise item.error("format", f"a {title} bus carries only {title} fields; remove this key")
        adapter.sources = {}
        if refusal := adapter.refusal_to_publish():
            raise item.error("bus", refusal)
    adapter.certified = item.plain("certified") or {}
    try:
        adapter.certified = adapter.certified and Certification.read(adapter.certified).model_dump(
            exclude_defaults=True
        )
    except BusboardError as error:
        raise item.error("certified", str(error)) from None
    item.refuse_unknown_keys()
    return adapter


def _export_adapters() -> Iterator[dict[str, Any]]:
    for adapter in Adapter.objects.select_related("bus", "stream"):
        yield {
            "name": adapter.name,
            "direction": adapter.direction,
            "bus": adapter.bus.name,
            **_those_set(adapter, "subject", "subject_column", "control_subjects"),
            **({"format": adapter.format} if adapter.format != "json" else {}),
            "stream": adapter.stream.name,
            **({"columns": adapter.sources} if adapter.sources else {}),
            **_those_set(adapter, "certified"),
            "enabled": adapter.enabled,
        }


def settle_all(origins: Mapping[str, Origin], *, with_readers: bool = True) -> None:
    try:
        settle(with_readers=with_readers)
    except DataflowError as error:
        if not with_readers and not any(problem.target in origins for problem in error.problems):
            return  # the last check names these, together with whatever else breaks
        lines = [
            str(origins[each.target].error(each.setting, each.text))
            if each.target in origins
            else f"this change would break {each.target}: {each.text}"
            for each in error.problems
        ]
        raise ConfigurationError("\n".join(lines)) from None


SECTIONS.register(
    Section("streams", "stream", _read_stream, _export_streams, None, ".ccl", ccl_files.streams)
)
# Before the adapters, which may use a stream that a query creates.
SECTIONS.register(
    Section(
        "queries",
        "query",
        _read_query,
        _export_queries,
        partial(settle_all, with_readers=False),
        ".ccl",
        ccl_files.queries,
    )
)
SECTIONS.register(Section("adapters", "adapter", _read_adapter, _export_adapters))
FINAL_CHECKS.register(settle_all)
