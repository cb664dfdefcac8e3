from collections.abc import Callable
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application

from portal.installation import use_django_settings

use_django_settings()
_http = get_asgi_application()

from portal.sockets.consumer import PageSocket  # noqa: E402 - it needs Django's apps

_protocols = ProtocolTypeRouter({"http": _http, "websocket": PageSocket.as_asgi()})


async def application(scope: dict[str, Any], receive: Callable[..., Any], send: Callable[..., Any]) -> None:
    """Takes paths with or without the public URL's prefix, since some proxies strip it."""
    if not f"{scope['path']}/".startswith(settings.ROOT_PATH):
        scope = scope | {"path": settings.ROOT_PATH + scope["path"].removeprefix("/")}
    await _protocols(scope, receive, send)
