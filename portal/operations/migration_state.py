"""Which migrations a database has, against those that this Busboard knows."""

from functools import cache
from typing import NamedTuple

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

# An app's label, and a migration's name.
Migration = tuple[str, str]


class MigrationState(NamedTuple):
    applied: set[Migration]
    missing: set[Migration]
    # From a later Busboard, or from another program.
    unknown: set[Migration]


@cache
def known_migrations() -> MigrationLoader:
    return MigrationLoader(None)


def migration_state() -> MigrationState:
    applied, known = (
        set(MigrationRecorder(connection).applied_migrations()),
        set(known_migrations().graph.nodes),
    )
    return MigrationState(applied, known - applied, applied - known)
