"""Queries follow their streams' columns, and pass a change on to the streams that they write."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from cep.ccl import CclError, CreateStream, Select, parse_program
from cep.ccl.plans.renames import Catalogue, renamed_program, renamed_results, renamed_shape, result_types
from cep.columns import Column, ColumnType
from cep.conversions import keeps_values
from portal.configuration.changes import Change
from portal.configuration.differences import differences
from portal.configuration.plans import Step
from portal.configuration.services import Service
from portal.streams import dataflow
from portal.streams.columns.changes import ColumnChange, carry_columns, rename_effects, retype, write_carried
from portal.streams.columns.renames import column_differences
from portal.streams.models import Query, Stream
from portal.streams.queries.statements import definers
from portal.streams.specs import QuerySpec


def _statements(ccl: str) -> list[CreateStream | Select]:
    with suppress(CclError):  # `settle` says what is wrong
        return parse_program(ccl)
    return []


def _selects(ccl: str) -> Iterator[Select]:
    return (each for each in _statements(ccl) if isinstance(each, Select) and each.target)


def _catalogue() -> Catalogue:
    return {stream.name: stream.shape for stream in Stream.objects.all()}


def _definers() -> dict[str, Query]:
    """For each stream that takes its columns from a SELECT, the query whose first statement into it that is."""
    found = definers(Query.objects.all(), Stream.objects.in_bulk(field_name="name"))
    return {name: each.query for name, each in found.items() if isinstance(each.statement, Select)}


def follow_in_queries(
    service: Service[QuerySpec, Query], change: Change, changes: Mapping[str, ColumnChange]
) -> None:
    after, defining = _catalogue(), _definers()
    before = {**after, **{name: each.before.shape for name, each in changes.items()}}
    new_names = {name: each.new_names for name, each in changes.items()}
    renames, types = dict[str, dict[str, str]](), dict[str, dict[str, ColumnType]]()
    for query in Query.objects.order_by("pk"):
        if not _statements(query.ccl):
            continue
        defines = {name for name, each in defining.items() if each == query}
        rewritten = renamed_program(query.ccl, before, after, new_names, defines)
        write_carried(change, service, query, ccl=rewritten.text)
        renames |= rewritten.new_names
        for old, new in zip(_selects(query.ccl), _selects(rewritten.text), strict=True):
            if any(changes[name].new_types for name in new.sources if name in changes):
                target = new.target or ""
                types_of = partial(result_types, defines_target=target in defines)
                followed = rewritten.new_names.get(target, {})
                was = {followed.get(name, name): kind for name, kind in types_of(old, before).items()}
                changed = {
                    name: kind for name, kind in types_of(new, after).items() if was.get(name) is not kind
                }
                types[target] = changed | types.get(target, {})
    for name in sorted((renames | types).keys() & after.keys()):
        stream, wanted = Stream.objects.get(name=name), types.get(name, {})
        if name in defining:
            change_derived(change, stream, renames.get(name, {}), wanted)
        else:
            own = dict(stream.schema)
            retype(
                change,
                stream,
                {each: kind for each, kind in wanted.items() if _is_wider(kind, own.get(each))},
            )


def _is_wider(kind: ColumnType, than: ColumnType | None) -> bool:
    return than is not None and kind is not than and keeps_values(than, kind)


def follow_query_edit(change: Change, stored: Query, row: Query) -> None:
    """A result that only has a new name or type is still the same column of the stream that it defines."""
    olds = {each.target: each for each in reversed(list(_selects(stored.ccl)))}
    news = {each.target: each for each in reversed(list(_selects(row.ccl)))}
    for name in (name for name, query in _definers().items() if query == row and name in olds):
        catalogue = {key: shape for key, shape in _catalogue().items() if key != name}
        new_names = renamed_results(olds[name], news[name], catalogue)
        change_derived(
            change,
            Stream.objects.get(name=name),
            new_names,
            result_types(news[name], catalogue, defines_target=True),
        )


def change_derived(
    change: Change, stream: Stream, new_names: Mapping[str, str], types: Mapping[str, ColumnType]
) -> None:
    """It has no settings of its own to save or to revert, so it is only listed in the plan."""
    row, own = Stream.objects.get(pk=stream.pk), dict(stream.schema)
    renamed = {new: old for old, new in new_names.items() if old in own}
    shape = renamed_shape(stream.shape, {old: new for new, old in renamed.items()})
    row.set_columns([Column(name, types.get(name, kind)) for name, kind in shape.columns], renamed)
    if row.stored_schema == stream.stored_schema and not renamed:
        return
    row.keep = shape.keep
    row.save()
    change.renamed |= renamed.items()
    target, before, after = f"stream {row}", {"columns": dict(stream.columns)}, {"columns": dict(row.columns)}
    shown = column_differences(before, after, renamed, differences)
    change.add(Step(target=target, result="changed", differences=shown), dataflow.settle)
    change.note(rename_effects(target, stream, row))
    carry_columns(change, [ColumnChange(stream, row)])
