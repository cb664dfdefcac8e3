from collections.abc import Iterator

from django.db import DatabaseError, connection

from bus.redaction import without_secrets
from portal.core import encryption
from portal.operations.doctor.findings import Finding, failure, passed, warning
from portal.operations.migration_state import migration_state
from portal.operations.stored_secrets import stored_secrets

_CROWDED_SHARE = 0.8


def check_database() -> Iterator[Finding]:
    place, is_sqlite = connection.settings_dict["NAME"], connection.vendor == "sqlite"
    try:
        state = migration_state()
    except DatabaseError as error:
        advice = (
            "See that its disk has room and that you may write to it. If it is damaged, use `busboard restore`."
            if is_sqlite
            else "Start PostgreSQL, or correct DATABASE_URL."
        )
        reason = without_secrets(str(error)).partition("\n")[0]
        yield failure("database", f"The database {place} cannot be used: {reason}.", advice)
        return
    if state.missing:
        text = f"The database {place} lacks {len(state.missing)} of this Busboard's migrations."
        yield failure("database", text, "Run `busboard migrate`, or start `busboard up`.")
    elif state.unknown:
        text = f"The database {place} has migrations of a later Busboard, such as {'.'.join(min(state.unknown))}."
        yield warning("database", text, "Upgrade Busboard on this machine.")
    else:
        yield passed(
            "database", f"The {connection.display_name} database {place} answers, and is up to date."
        )
    if not is_sqlite:
        yield _check_connections()


def _check_connections() -> Finding:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT sum(numbackends), current_setting('max_connections')::int FROM pg_stat_database"
        )
        used, most = cursor.fetchone()
    text = f"PostgreSQL has {used} of its {most} connections in use."
    if used > most * _CROWDED_SHARE:
        return warning("database", text, "Raise its max_connections.")
    return passed("database", text)


def check_secrets() -> Iterator[Finding]:
    problems, secrets = [], list(stored_secrets())
    for owner, stored in secrets:
        try:
            encryption.decrypt(stored)
        except encryption.SecretError:
            problems.append(owner)
    if problems:
        yield failure(
            "secrets",
            f"These have secrets that were stored under another secret key: {', '.join(problems)}.",
            "Put back secret.key or BUSBOARD_SECRET_KEY, or enter the secrets again.",
        )
    else:
        yield passed("secrets", "The secret key opens all stored secrets." if secrets else "None are stored.")
