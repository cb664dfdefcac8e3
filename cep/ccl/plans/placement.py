"""Keeping each value of an INSERT in its column when the columns around it change."""

from collections.abc import Hashable, Mapping
from itertools import groupby
from typing import NamedTuple

from cep.ccl.language.scanner import name_text
from cep.ccl.language.syntax import Item, Select, StreamShape
from cep.ccl.plans.fields import Field
from cep.ccl.plans.scope import Scope
from cep.ccl.plans.selection import ResultItem, by_column, result_items
from cep.ccl.plans.translation import Survivors
from cep.expressions.errors import ExpressionError
from cep.expressions.tree import Literal

Catalogue = Mapping[str, StreamShape]


class _Value(NamedTuple):
    identity: Hashable  # the same before and after the change
    item: ResultItem
    column: str | None  # where the rules of INSERT INTO put it, if anywhere


def _values(select: Select, catalogue: Catalogue, survivors: Survivors | None = None) -> list[_Value]:
    """With `survivors`, columns have their later names."""

    def later(stream: str, name: str) -> str | None:
        return name if survivors is None else survivors.get(stream, {}).get(name)

    def identity(item: ResultItem) -> Hashable:
        if not isinstance(item.value, Field):
            return item.name
        source = scope.sources[item.value.source]
        return source.alias, later(source.stream, scope.name_of(item.value))

    scope, target = Scope(select, catalogue), catalogue[select.target or ""].columns
    items = result_items(select, scope)
    try:
        placed = zip(by_column(items, target, ""), target, strict=True)
        columns = {item.name: later(select.target or "", column.name) for item, column in placed if item}
    except ExpressionError:
        columns = {}
    return [_Value(identity(item), item, columns.get(item.name)) for item in items]


def _is_null(item: ResultItem) -> bool:
    return isinstance(item.value, Literal) and item.value.value is None


def placed_as_before(
    old: Select, before: Catalogue, new: Select, after: Catalogue, survivors: Survivors
) -> str | None:
    """Where values would move to other columns, the text of `new` with a select list that keeps them in theirs."""
    try:
        olds, news = _values(old, before, survivors), _values(new, after)
    except ExpressionError:  # planning says what is wrong
        return None
    if old.sources != new.sources or not _is_same_list(olds, news):
        return None
    olds, news = ([each for each in values if not _is_null(each.item)] for values in (olds, news))
    target = [column.name for column in after[new.target or ""].columns]
    added = set(target) - set(survivors.get(new.target or "", {}).values())
    had = {each.identity: each.column for each in olds}
    is_by_name = all(each.column in (None, each.item.name) for each in olds)
    free = set(target) - {had.get(each.identity) for each in news}
    wanted = []
    for identity, item, column in news:
        if had.get(identity):
            wanted.append(had[identity])
        elif item.name in free:
            wanted.append(item.name)
        elif column in free and (column in added if identity in had else not is_by_name):
            wanted.append(column)
        elif item.is_of_star or column:
            wanted.append(None)
        else:  # the target has lost its column, which planning refuses
            return None
        free.discard(wanted[-1] or "")
    if not any(wanted) or wanted == [each.column for each in news]:
        return None
    placed = {column: each.item for column, each in zip(wanted, news, strict=True) if column}
    return _with_list(new, Scope(new, after), placed, target)


def _is_same_list(olds: list[_Value], news: list[_Value]) -> bool:
    """Whoever writes another list means it. A * in the place of its columns is a file from before this rewriting."""
    was, now = (
        [
            key
            for key, _ in groupby(
                "*" if each.item.is_of_star else (each.identity, each.item.name) for each in values
            )
        ]
        for values in (olds, news)
    )
    kept = {each.identity for each in olds if not _is_null(each.item)}
    is_rewritten = "*" in now and "*" not in was and (len(kept) < len(news) or len(kept) < len(olds))
    return was == now or (is_rewritten and kept <= {each.identity for each in news})


def _with_list(select: Select, scope: Scope, placed: Mapping[str, ResultItem], target: list[str]) -> str:
    columns = [column for column in target if column in placed]
    if any(placed[column].name != column for column in columns):
        columns = target[: target.index(columns[-1]) + 1]
    # Where each name is that of another column, the rules would go by name.
    is_misleading = all(column in placed and placed[column].name in target for column in columns)
    texts = []
    for column in columns:
        if not (item := placed.get(column)):
            texts.append("NULL")
            continue
        text, name = _value_text(select, scope, item), column if is_misleading else item.name
        is_plain = isinstance(item.value, Field) and scope.name_of(item.value) == name
        is_named = not is_plain and (item.alias or is_misleading)
        texts.append(f"{text} AS {name_text(name)}" if is_named else text)
    first, last = select.items[0], select.items[-1]
    start = (first.written if isinstance(first, Item) else first.source or first.place).start - select.start
    end = (last.alias or last.written if isinstance(last, Item) else last.place).end - select.start
    return f"{select.text[:start]}{', '.join(texts)}{select.text[end:]}"


def _value_text(select: Select, scope: Scope, item: ResultItem) -> str:
    if item.is_of_star and isinstance(item.value, Field):
        qualifier = [scope.sources[item.value.source].alias] * (len(scope.sources) > 1)
        return ".".join(map(name_text, [*qualifier, scope.name_of(item.value)]))
    written = (each.written for each in select.items if isinstance(each, Item))
    return next(each.text for each in written if each.end >= item.value.end)
