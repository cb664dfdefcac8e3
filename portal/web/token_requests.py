"""A shorter way through Django for a program's calls to the API.

They have no session, cookies or messages, and Django's middleware for those changes threads a dozen times.
"""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.exception import convert_exception_to_response
from django.utils.module_loading import import_string


def is_token_request(scope: Mapping[str, Any]) -> bool:
    return scope["path"].startswith(f"{settings.ROOT_PATH}api/v1/") and [
        value[:6].lower() for name, value in scope["headers"] if name == b"authorization"
    ] == [b"bearer"]


class TokenHandler(ASGIHandler):
    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware: list[Any] = []
        self._template_response_middleware: list[Any] = []
        self._exception_middleware: list[Any] = []
        handler = convert_exception_to_response(self._get_response_async)  # type: ignore[attr-defined]
        for name in reversed([name for name in settings.MIDDLEWARE if name.startswith("portal.")]):
            handler = convert_exception_to_response(import_string(name)(handler))
        self._middleware_chain = handler
