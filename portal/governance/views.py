from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET


def callback_url(request: HttpRequest, name: str) -> str:
    """The provider checks it against the one that is registered there."""
    path = reverse("sign_on_callback", args=[name])
    if settings.PUBLIC_URL:
        return f"{settings.PUBLIC_URL}/{path.removeprefix(settings.ROOT_PATH)}"
    return request.build_absolute_uri(path)


@never_cache
@require_GET
def sign_on(request: HttpRequest, name: str, is_callback: bool = False) -> HttpResponse:
    # Its libraries take long to load, and many installations never need them.
    from portal.governance.openid import answer

    return answer(request, name, is_callback=is_callback)
