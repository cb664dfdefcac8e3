"""Run as a program, it prints what each of a Busboard process's own clients says of its server."""

import asyncio
import json
import ssl


def make_python_strict(set_attribute):
    """As 3.13 and later are, so that a context that is not ours fails on any version."""
    usual = ssl.create_default_context

    def strict(*arguments, **options):
        context = usual(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    set_attribute(ssl, "create_default_context", strict)
    set_attribute(ssl, "_create_default_https_context", strict)


def _outcomes():
    from channels.layers import get_channel_layer
    from django.conf import settings
    from django.db import connection

    from bus.redis.client import open_blocking_redis, open_redis
    from portal.celery import app

    attempts = {
        "blocking": open_blocking_redis(settings.REDIS_URL).ping,
        "async": lambda: asyncio.run(open_redis(settings.REDIS_URL).ping()),
        "channels": lambda: asyncio.run(get_channel_layer().group_add("group", "channel")),
        "celery": lambda: app.connection_for_write().channel().client.ping(),
        "sql": connection.ensure_connection,
    }
    for name, attempt in attempts.items():
        try:
            attempt()
            yield name, ""
        except Exception as error:
            yield name, str(error)


if __name__ == "__main__":
    from portal.core.installation import use_django_settings

    make_python_strict(setattr)
    use_django_settings()
    print(json.dumps(dict(_outcomes())))
