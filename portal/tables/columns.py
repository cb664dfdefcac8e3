"""A table's columns beside those of the stream that feeds it: each follows the other's changes."""

from collections.abc import Mapping

from cep.conversions import keeps_values
from cep.expressions.renames import renamed_expression
from portal.configuration.changes import Change
from portal.configuration.services import Service
from portal.streams.columns.changes import ColumnChange, kept_columns, retype, write_carried
from portal.streams.columns.renames import pending_renames, replacements, stated_renames
from portal.streams.models import Stream
from portal.tables.models import Table, all_tables
from portal.tables.specs import TableSpec


def follow_in_tables(
    service: Service[TableSpec, Table], change: Change, changes: Mapping[str, ColumnChange]
) -> None:
    for table in all_tables().filter(source_name__in=list(changes)):
        source, own = changes[table.source_name], dict(table.schema)
        fed = {name: source.kept[each] for name in own if (each := table.source_of(name)) in source.kept}
        # A column goes on bearing its source's name, unless another of the table's has that.
        new_names = {name: each for name, each in fed.items() if table.source_of(name) == name != each}
        while taken := [name for name, new in new_names.items() if new in own and new not in new_names]:
            del new_names[taken[0]]
        columns, sources = [], {}
        for name, kind in own.items():
            wanted = source.new_types.get(fed.get(name, ""), kind)
            columns.append((new := new_names.get(name, name), kind if keeps_values(wanted, kind) else wanted))
            takes_none = table.source_of(name) == "" or name in source.new_names.values()
            sources[new] = fed.get(name, "" if takes_none else new)
        renamed = {new: old for old, new in new_names.items()}
        # A renamed column's source is given even where it is its own name, or the old one would be kept.
        sources = {name: each for name, each in sources.items() if each != name or name in renamed}
        write_carried(
            change,
            service,
            table,
            columns=[[name, kind.value] for name, kind in columns],
            renamed=renamed,
            key=[new_names.get(name, name) for name in table.key],
            sources=sources,
            delete_when=renamed_expression(table.delete_when, source.new_names),
        )


def with_renames(change: Change, stored: Table | None, spec: TableSpec) -> TableSpec:
    """With the renames that are still to be carried out, and with each column fed as it was."""
    names, sources, stated = dict(spec.columns), dict(spec.sources), dict(spec.renamed)
    source = Stream.objects.filter(name=spec.source_name).first()
    offered = dict(source.columns) if source else {}
    upstream = stated_renames(change, source) if source else {}
    for old, new in replacements(upstream, offered).items():
        # The file still gives the column its old name here.
        if old in names and new not in names and sources.setdefault(old, new) == new and old not in stated:
            stated |= {old: new} if stored and new in dict(stored.columns) else {}
    renamed = pending_renames(change, stored, f"table {spec.name}", spec.columns, stated)
    is_fed_alike = stored and stored.source_name == spec.source_name and (source or spec.follow)
    for new, old in (stated if change.is_repeatable else renamed).items():
        if stored and is_fed_alike:
            earlier = stored.source_of(old if new in renamed else new)
            sources.setdefault(new, earlier if spec.follow or earlier in offered else new)
        elif old in offered and new not in offered:
            sources.setdefault(new, old)
    for name, each in stored.sources.items() if stored and is_fed_alike else ():
        if name in names and (each or name) in upstream:
            sources.setdefault(name, each)
    new_names = replacements(stated, names)
    if stored and not change.is_repeatable and not change.is_carrying and spec.key == stored.key:
        new_names = {old: new for new, old in renamed.items()}
    # The form shows a renamed column's source under its old name.
    sources = {name: each for name, each in sources.items() if name not in replacements(stated, names)} | {
        new: spec.sources[old] for old, new in replacements(stated, names).items() if old in spec.sources
    }
    settings = {
        "renamed": renamed,
        "key": [new_names.get(name, name) for name in spec.key],
        "sources": {name: each for name, each in sources.items() if each != name},
        "delete_when": renamed_expression(spec.delete_when, replacements(upstream, offered)),
    }
    return spec.model_copy(
        update={name: value for name, value in settings.items() if value != getattr(spec, name)}
    )


def retype_source(change: Change, stored: Table, row: Table) -> None:
    """A stream whose column had the same type takes the new one too, unless the change itself says what it has."""
    source = Stream.objects.filter(name=row.source_name, derived=False, table_name="").first()
    if source and stored.source_name == row.source_name and f"stream {source}" not in change.plan.results:
        olds, news, offered = dict(stored.schema), dict(row.schema), dict(source.schema)
        types = {
            row.source_of(new): news[new]
            for old, new in kept_columns(stored, row).items()
            if offered.get(row.source_of(new)) is olds[old] is not news[new]
        }
        retype(change, source, types)
