"""SQL's part of a backup, in terms that SQLite and PostgreSQL share."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.apps.registry import Apps
from django.db import OperationalError, connection, connections
from django.db.models import AutoField, BinaryField, JSONField, Max, Model, TextField
from django.db.models.functions import Cast, Length

from bus.errors import BusboardError
from portal.core.db.sql import paged
from portal.operations.backups.archive import PART_BYTES, TablePart

# A session's key is as good as a password, and a link that was used must not work again.
_LEFT_OUT = ("django_session", "accounts_loginlink", "accounts_loginattempt")
# The busiest transactions begin with these, so waiting for them first cannot deadlock.
_LOCKED_FIRST = ("metrics_cubestate", "alerts_rulestate")
# Short at first, to give way before PostgreSQL would end a writer; then long enough to displace a vacuum.
_LOCK_WAITS_MS = [300] * 10 + [3000] * 5
_ROWS_PER_READ = 2000


def tables_of(apps: Apps) -> dict[str, type[Model]]:
    models = apps.get_models(include_auto_created=True)
    return {each._meta.db_table: each for each in models if each._meta.managed and not each._meta.proxy}


@contextmanager
def writers_held(apps: Apps) -> Iterator[None]:
    """No transaction commits meanwhile. Readers go on."""
    with closing(connections.create_connection("default")) as own, own.cursor() as cursor:
        if own.vendor == "sqlite":
            cursor.execute("BEGIN IMMEDIATE")
        else:
            _lock_tables(cursor, list(dict.fromkeys([*_LOCKED_FIRST, *tables_of(apps)])))
        yield


def _lock_tables(cursor: Any, tables: list[str]) -> None:
    names = ", ".join(map(connection.ops.quote_name, tables))
    for wait_ms in _LOCK_WAITS_MS:
        try:
            cursor.execute(f"BEGIN; SET LOCAL lock_timeout = {wait_ms}; LOCK TABLE {names} IN SHARE MODE")
        except OperationalError:
            cursor.execute("ROLLBACK")
            time.sleep(0.1)
        else:
            return
    raise BusboardError(
        "the database has a write that does not end; look for a process that hangs, and try again"
    )


def _last_id(model: type[Model]) -> int:
    if not isinstance(key := model._meta.pk, AutoField):
        return 0
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        else:
            cursor.execute(
                "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))",
                [model._meta.db_table, key.column],
            )
        return int(cursor.fetchone()[0] or 0)


def _table_parts(table: str, model: type[Model]) -> Iterator[TablePart]:
    fields, rows = model._meta.concrete_fields, model._base_manager.order_by("pk")
    lengths = [Max(Length(each.name)) for each in fields if isinstance(each, BinaryField)]
    widest = sum(filter(None, rows.aggregate(**{f"n{at}": each for at, each in enumerate(lengths)}).values()))
    # JSON travels as its text, which keeps large numbers, and tells its null from SQL's.
    values = [
        Cast(each.name, TextField()) if isinstance(each, JSONField) else each.attname for each in fields
    ]
    part, size_bytes = TablePart(table, [str(each.column) for each in fields], [], _last_id(model)), 0
    key_at, size = fields.index(model._meta.pk), min(1 + PART_BYTES // (widest + 1), _ROWS_PER_READ)
    for row in paged(rows.values_list(*values), lambda each: [each[key_at]], size):
        part.rows.append(list(row))
        size_bytes += sum(len(each) if isinstance(each, str | bytes | memoryview) else 32 for each in row)
        if size_bytes > PART_BYTES:
            yield part
            part.rows, size_bytes = [], 0
    yield part


def sql_parts(apps: Apps) -> Iterator[TablePart]:
    for table, model in tables_of(apps).items():
        if table not in _LEFT_OUT:
            yield from _table_parts(table, model)
