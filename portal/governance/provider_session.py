"""Requests to a sign-on provider, which carry the client's secret and people's tokens."""

from typing import Any

import requests
from requests.adapters import HTTPAdapter

from bus.tls import client_context
from portal.governance.specs import is_safe

_TIMEOUT_SECONDS = 5


class _Adapter(HTTPAdapter):
    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=client_context())

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, **options, ssl_context=client_context())


class ProviderSession(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.mount("https://", _Adapter())

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # The provider names its endpoints itself, and may redirect.
        if not is_safe(address := (request.url or "").partition("?")[0]):
            raise requests.RequestException(f"the provider names {address}, which is not an https address")
        return super().send(request, **options | {"timeout": _TIMEOUT_SECONDS})

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        """A POST would take the secret along. requests takes a GET's token off when the host changes."""
        target = super().get_redirect_target(resp)
        if target and resp.request.method != "GET":
            raise requests.RequestException(f"{resp.url} redirects, and the client's secret does not follow")
        return target
