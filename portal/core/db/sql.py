"""Bulk reads and writes for SQLite and PostgreSQL alike."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model, Q, QuerySet

T = TypeVar("T")

# Not executemany: SQLite lets go of the GIL for each statement, and a busy event loop is slow to give it back.
_ROWS_PER_STATEMENT = 500


def chunks(items: Sequence[T], size: int = _ROWS_PER_STATEMENT) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def paged(
    rows: QuerySet[Any, T], place_of: Callable[[T], Sequence[Any]], size: int = _ROWS_PER_STATEMENT
) -> Iterator[T]:
    """Holds `size` rows at a time. `iterator()` would hold all, since there are no server-side cursors.

    The rows' `order_by` ends in a unique column, and `place_of` gives a row's values of its columns.
    """
    order = [str(each) for each in rows.query.order_by]
    page = list(rows[:size])
    while len(page) == size:
        equal, later = Q(), Q()
        for column, value in zip(order, place_of(page[-1]), strict=True):
            name = column.removeprefix("-")
            later |= equal & Q((f"{name}__{'gt' if name == column else 'lt'}", value))
            equal &= Q((name, value))
        yield from page
        page = list(rows.filter(later)[:size])
    yield from page


def upsert(
    model: type[Model],
    rows: Sequence[Sequence[Any]],
    *,
    unique: Sequence[str],
    kept: Sequence[str] = (),
    updated: Sequence[str] = (),
) -> None:
    """A row has the `unique` columns, those that a row already there keeps, and those that it takes."""
    quote = connection.ops.quote_name
    columns = [*unique, *kept, *updated]
    changes = ", ".join(f"{quote(name)} = excluded.{quote(name)}" for name in updated)
    row = f"({', '.join(['%s'] * len(columns))})"
    with connection.cursor() as cursor:
        for some in chunks(rows):
            cursor.execute(
                f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, columns))}) "
                f"VALUES {', '.join([row] * len(some))} ON CONFLICT ({', '.join(map(quote, unique))}) "
                f"DO {f'UPDATE SET {changes}' if updated else 'NOTHING'}",
                list(chain.from_iterable(some)),
            )


def delete_gradually(rows: QuerySet[Any], after_each: Callable[[], object] = lambda: None) -> int:
    total = 0
    while some := list(rows.values_list("pk", flat=True)[:_ROWS_PER_STATEMENT]):
        total += rows.model.objects.filter(pk__in=some).delete()[0]
        after_each()
    return total
