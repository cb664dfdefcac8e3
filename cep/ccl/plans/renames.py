"""Rewriting CCL for columns that are renamed or retyped, so that it computes and writes what it did."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cep.ccl.language.parser import parse_program, read_keep
from cep.ccl.language.scanner import Scanner, name_text
from cep.ccl.language.syntax import CreateStream, Item, Select, Star, StreamShape
from cep.ccl.plans.fields import Field
from cep.ccl.plans.scope import Scope, column_paths
from cep.ccl.plans.selection import ResultItem, Selection, by_column, result_items
from cep.columns import Column, ColumnType
from cep.expressions.errors import ExpressionError
from cep.expressions.renames import Edit, edited, path_edit
from cep.expressions.tree import Node, Path

Catalogue = Mapping[str, StreamShape]
# By old name.
NewNames = Mapping[str, str]


class Rewritten(NamedTuple):
    text: str
    # For each target that follows a `*`.
    new_names: dict[str, dict[str, str]]


def renamed_keep(keep: str, new_names: NewNames) -> str:
    """A clause that does not parse stays as it is."""
    with suppress(ExpressionError):
        return edited(keep, _per_edits(read_keep(keep).per, new_names))
    return keep


def renamed_shape(shape: StreamShape, new_names: NewNames) -> StreamShape:
    """Without a column whose name another takes."""
    columns = tuple(
        Column(new_names.get(name, name), kind)
        for name, kind in shape.columns
        if name in new_names or name not in new_names.values()
    )
    key = tuple(new_names.get(name, name) for name in shape.key)
    return replace(shape, columns=columns, keep=renamed_keep(shape.keep, new_names), key=key)


def renamed_program(
    text: str,
    before: Catalogue,
    after: Catalogue,
    new_names: Mapping[str, NewNames],
    defines: Collection[str] = (),
) -> Rewritten:
    """`new_names` is by stream. The targets in `defines` take their columns from the first statement into them.

    A statement that did not hold `before` stays as it is.
    """
    edits, followed, undefined = list[Edit](), dict[str, dict[str, str]](), set(defines)
    for statement in parse_program(text):
        if isinstance(statement, CreateStream):
            if statement.name in new_names:
                edits += _create_edits(text, statement, after[statement.name], new_names[statement.name])
            continue
        target = statement.target or ""
        if not new_names.keys().isdisjoint([target, *statement.sources]):
            with suppress(ExpressionError):
                rewrite = _SelectRewrite(text, statement, before, after, new_names, target in undefined)
                edits += rewrite.edits()
                followed[target] = followed.get(target, {}) | rewrite.followed
        undefined.discard(target)
    return Rewritten(edited(text, edits), {name: each for name, each in followed.items() if each})


def result_types(select: Select, catalogue: Catalogue, *, defines_target: bool) -> dict[str, ColumnType]:
    """By the column of its target that each result goes into. Nothing for a statement that does not hold."""
    target = None if defines_target else catalogue.get(select.target or "")
    try:
        scope = Scope(select, catalogue)
        types = dict(Selection(select, scope, None).columns)
        if target is None:
            return types
        placed = zip(target.columns, by_column(result_items(select, scope), target.columns, ""), strict=True)
    except ExpressionError:
        return {}
    return {column.name: types[item.name] for column, item in placed if item}


def renamed_results(before: Select, after: Select, catalogue: Catalogue) -> dict[str, str]:
    """The new names of the results that an edit has left as they were, but for their names."""
    try:
        olds, news = (result_items(each, Scope(each, catalogue)) for each in (before, after))
    except ExpressionError:
        return {}
    if [each.stream.text for each in before.reads] != [each.stream.text for each in after.reads]:
        return {}
    added = {each.value: each.name for each in news if each.name not in {old.name for old in olds}}
    gone = [each for each in olds if each.name not in {new.name for new in news}]
    return {each.name: added.pop(each.value) for each in gone if each.value in added}


def _per_edits(paths: Sequence[Path], new_names: NewNames) -> Iterator[Edit]:
    for path in paths:
        *source, name = map(str, path.parts)
        if name in new_names:
            yield Edit(path.start, path.end, ".".join(map(name_text, [*source, new_names[name]])))


def _create_edits(text: str, create: CreateStream, shape: StreamShape, new_names: NewNames) -> Iterator[Edit]:
    scanner, types = Scanner(text), dict(shape.columns)
    while scanner.peek().start < create.start or scanner.peek().word != "(":
        scanner.take()
    for old, kind in create.shape.columns:
        _, name, typed = scanner.take(), scanner.take(), scanner.take()
        if (new := new_names.get(old, old)) != old:
            yield Edit(name.start, name.end, name_text(new))
        if types.get(new, kind) is not kind:
            yield Edit(typed.start, typed.end, types[new].name)
    if keep := create.shape.keep:
        yield Edit(create.end - len(keep), create.end, renamed_keep(keep, new_names))


class _SelectRewrite:
    def __init__(
        self,
        text: str,
        select: Select,
        before: Catalogue,
        after: Catalogue,
        new_names: Mapping[str, NewNames],
        defines_target: bool,
    ) -> None:
        self._text, self._select, self._defines_target = text, select, defines_target
        self._scope = Scope(select, before)
        items = result_items(select, self._scope)
        self._new_names = [new_names.get(source.stream.text, {}) for source in select.reads]
        self._items = [item for item in items if not self._is_displaced(item)]
        self._columns = [{name for name, _ in after[source.stream.text].columns} for source in select.reads]
        self._renamed = {
            name: renamed_shape(before[name], new_names.get(name, {})) for name in select.sources
        }
        target = select.target or ""
        into = before[target].columns if target in before and not defines_target else ()
        placed = by_column(items, into, target)
        # What else a `*` gives is left out.
        self._placed = {item.name for item in placed if item}
        is_by_name = all(not item or item.name == name for item, (name, _) in zip(placed, into, strict=False))
        self._target_names = new_names.get(target, {}) if into and is_by_name else {}
        self.followed: dict[str, str] = {}

    def _is_displaced(self, item: ResultItem) -> bool:
        """Whether it is a column under a `*` that is gone, and whose name another takes."""
        if not (item.is_of_star and isinstance(item.value, Field)):
            return False
        name, new_names = self._scope.name_of(item.value), self._new_names[item.value.source]
        return name in new_names.values() and name not in new_names

    def edits(self) -> list[Edit]:
        select, edits = self._select, list[Edit]()
        sides = [side for pair in (select.matching.equalities if select.matching else ()) for side in pair]
        values = [item.value for item in select.items if isinstance(item, Item)]
        for node in filter(None, [*values, select.where, *sides]):
            edits += self._column_edits(node)
        for source, new_names in zip(select.reads, self._new_names, strict=True):
            edits += _per_edits(source.keep.per if source.keep else (), new_names)
        wanted = [self._target_names.get(item.name, item.name) for item in self._items]
        for node in filter(None, [*select.group_by, select.having]):
            edits += self._column_edits(node, wanted)
        return [*edits, *self._name_edits(edits, wanted)]

    def _column_edits(self, node: Node, wanted: Sequence[str] = ()) -> Iterator[Edit]:
        """With the results' `wanted` names, it may name those too."""
        aliases = {item.name: at for at, item in enumerate(self._items) if item.alias and wanted}
        for path in column_paths(node):
            name = str(path.parts[0])
            is_column = any(name in source.indexes for source in self._scope.sources)
            if len(path.parts) == 1 and name in aliases and not is_column:
                text = self._result_text(name, wanted[aliases[name]])
            else:
                field = self._scope.resolve(path, in_on=True)
                assert isinstance(field, Field)
                text = self._column_text(field, is_qualified=len(path.parts) > 1)
                if self._new_name(field) == path.parts[-1] and (
                    len(path.parts) > 1 or text == name_text(name)
                ):
                    continue
            yield path_edit(self._text, path, text)

    def _new_name(self, field: Field) -> str:
        name = self._scope.name_of(field)
        return self._new_names[field.source].get(name, name)

    def _column_text(self, field: Field, *, is_qualified: bool = False) -> str:
        name = self._new_name(field)
        others = [number for number in self._scope.present if number != field.source]
        needs_source = is_qualified or any(name in self._columns[each] for each in others)
        return ".".join(map(name_text, [self._scope.sources[field.source].alias] * needs_source + [name]))

    def _result_text(self, alias: str, wanted: str) -> str:
        """A column's name comes before a result's, so a result whose name a column takes is written out."""
        if not any(wanted in names for names in self._columns):
            return name_text(wanted)
        items = (each for each in self._select.items if isinstance(each, Item))
        item = next(each for each in items if each.alias and each.alias.text == alias)
        start, end = item.value.start, item.value.end
        own = (
            Edit(each.start - start, each.end - start, each.text) for each in self._column_edits(item.value)
        )
        text = edited(self._text[start:end], own)
        return text if isinstance(item.value, Path) else f"({text})"

    def _implied(self, edits: Sequence[Edit]) -> list[ResultItem]:
        """The results after these edits."""
        start = self._select.start
        own = (Edit(each.start - start, each.end - start, each.text) for each in edits)
        (select,) = parse_program(edited(self._select.text, own))
        assert isinstance(select, Select)
        return result_items(select, Scope(select, self._renamed))

    def _name_edits(self, edits: Sequence[Edit], wanted: Sequence[str]) -> Iterator[Edit]:
        """Each result keeps its name, or takes that of the column which it goes into."""
        implied, at = self._implied(edits), 0
        for item in self._select.items:
            if isinstance(item, Star):
                sources = [self._scope.number(item.source)] if item.source else self._scope.present
                streams = (self._select.reads[each].stream.text for each in sources)
                every = range(at, at := at + sum(len(self._renamed[each].columns) for each in streams))
                own = [each for each in every if self._items[each].name in self._placed]
                moved = {
                    wanted[each]: implied[each].name for each in own if implied[each].name != wanted[each]
                }
                if self._defines_target and set(moved.values()).isdisjoint(set(wanted) - moved.keys()):
                    self.followed |= moved
                elif moved:
                    listed = ", ".join(self._listed(self._items[each], wanted[each]) for each in own)
                    yield Edit((item.source or item.place).start, item.place.end, listed)
                continue
            name, end = wanted[at], item.value.end
            if item.alias:
                is_touched = name != item.alias.text or any(self._column_edits(item.value))
                bare = Edit(end, item.alias.end, "")
                if is_touched and self._implied([*edits, bare])[at].name == name and self._is_unnamed(item):
                    yield bare
                elif name != item.alias.text:
                    yield Edit(item.alias.start, item.alias.end, name_text(name))
            elif implied[at].name != name:
                yield Edit(end, end, f" AS {name_text(name)}")
            at += 1

    def _is_unnamed(self, item: Item) -> bool:
        """Whether GROUP BY and HAVING do without its alias."""
        nodes = filter(None, [*self._select.group_by, self._select.having])
        names = {node.parts for tree in nodes for node in tree.walk() if isinstance(node, Path)}
        return isinstance(item.value, Path) or not (item.alias and (item.alias.text,) in names)

    def _listed(self, item: ResultItem, name: str) -> str:
        assert isinstance(item.value, Field)
        return self._column_text(item.value) + f" AS {name_text(name)}" * (self._new_name(item.value) != name)
