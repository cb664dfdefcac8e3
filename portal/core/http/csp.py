"""The content security policy."""

from collections.abc import Awaitable, Callable

from django.http import HttpRequest, HttpResponse
from django.utils.decorators import async_only_middleware

View = Callable[[HttpRequest], Awaitable[HttpResponse]]

# Mantine and CodeMirror write style elements, so styles may be inline. Scripts may not.
_POLICY = (
    "default-src 'self'; script-src {scripts}; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
PAGE_POLICY = _POLICY.format(scripts="'self'")
# The admin's theme runs on Alpine.js, which evaluates its attributes.
ADMIN_POLICY = _POLICY.format(scripts="'self' 'unsafe-eval'")


@async_only_middleware
def content_security_policy(get_response: View) -> View:
    async def add_policy(request: HttpRequest) -> HttpResponse:
        response = await get_response(request)
        in_admin = request.path_info.startswith("/admin/")
        response.setdefault("Content-Security-Policy", ADMIN_POLICY if in_admin else PAGE_POLICY)
        response.setdefault("X-Content-Type-Options", "nosniff")  # token requests skip the middleware for it
        return response

    return add_policy
