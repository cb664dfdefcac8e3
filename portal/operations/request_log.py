"""What this web process serves: a line in the log for each request, and figures for Prometheus."""

import logging
import time
from collections.abc import Awaitable, Callable

from django.http import HttpRequest, HttpResponse
from django.utils.decorators import async_only_middleware
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from portal.core.http.csp import View
from portal.core.logs import event

logger = logging.getLogger("portal.requests")

OWN_FIGURES = CollectorRegistry()
ProcessCollector(registry=OWN_FIGURES)
SOCKETS = Gauge("busboard_web_sockets", "Sockets that are open on this web process", registry=OWN_FIGURES)
_REQUESTS = Counter(
    "busboard_web_requests", "Requests that this web process has answered", ["status"], registry=OWN_FIGURES
)
_DURATIONS = Histogram(
    "busboard_web_request_seconds", "How long its answers took to begin", registry=OWN_FIGURES
)

_PROBES = ("/healthz", "/readyz", "/api/v1/prometheus")


def _user_of(request: HttpRequest) -> str | None:
    """Only if the request has looked it up anyway."""
    user = getattr(request, "_cached_user", None) or vars(request).get("user")
    name = getattr(getattr(request, "auth", None), "name", None)
    return name or (vars(user).get("username") if user is not None else None)


@async_only_middleware
def record_requests(get_response: View) -> Callable[[HttpRequest], Awaitable[HttpResponse]]:
    async def record(request: HttpRequest) -> HttpResponse:
        began = time.monotonic()
        response = await get_response(request)
        seconds, status = time.monotonic() - began, response.status_code
        _REQUESTS.labels(status).inc()
        _DURATIONS.observe(seconds)
        level = logging.DEBUG if request.path_info in _PROBES and status == 200 else logging.INFO
        if logger.isEnabledFor(level):
            # The query is left out: it may hold a filter's values, or a sign-on's code.
            method, path, user = request.method, request.path[:500], _user_of(request)
            details = event(
                "request",
                method=method,
                path=path,
                status=status,
                user=user,
                duration_ms=round(seconds * 1000, 1),
            )
            logger.log(level, "%s %r %d for %s", method, path, status, user or "nobody", extra=details)
        return response

    return record
