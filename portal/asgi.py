from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, cast

from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application

from portal.core.installation import use_django_settings

use_django_settings()
_http = get_asgi_application()

from portal.operations.request_log import SOCKETS  # noqa: E402
from portal.sockets.consumer import PageSocket  # noqa: E402 - it needs Django's apps
from portal.web.token_requests import TokenHandler, is_token_request  # noqa: E402

_protocols = ProtocolTypeRouter({"http": _http, "websocket": PageSocket.as_asgi()})
_token_requests = TokenHandler()


async def application(scope: dict[str, Any], receive: Callable[..., Any], send: Callable[..., Any]) -> None:
    """Takes paths with or without the public URL's prefix, since some proxies strip it."""
    if not f"{scope['path']}/".startswith(settings.ROOT_PATH):
        scope = scope | {"path": settings.ROOT_PATH + scope["path"].removeprefix("/")}
    if scope["type"] == "http" and is_token_request(scope):
        await _token_requests(cast(Any, scope), receive, send)
        return
    with SOCKETS.track_inprogress() if scope["type"] == "websocket" else nullcontext():
        await _protocols(scope, receive, send)
