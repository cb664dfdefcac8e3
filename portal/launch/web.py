import gc
import sys

from daphne.endpoints import build_endpoint_description_strings

from portal.launch.uploads import LimitedServer


def serve(host: str, port: int) -> None:
    from django.urls import get_resolver

    from portal.asgi import application

    # The admin's theme would load PostgreSQL's library for field types that no model has. It does without.
    sys.modules["django.contrib.postgres.fields"] = None  # type: ignore[assignment]
    # A request goes to a thread several times, which waits this long for the GIL after every statement.
    sys.setswitchinterval(0.001)
    # Loaded now, and not by the first request, on the event loop.
    get_resolver().check()
    gc.freeze()  # Django's modules are never garbage; do not walk them again and again
    LimitedServer(
        application, build_endpoint_description_strings(host=host, port=port), server_name="busboard"
    ).run()
