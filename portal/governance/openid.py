"""django-allauth speaks OpenID Connect. Users and roles are Busboard's own, so it stops before its sign-up."""

import logging
from datetime import timedelta
from typing import Any, NoReturn
from urllib.parse import quote_plus

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView, OAuth2LoginView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from requests import RequestException

from portal.accounts.audit import audit
from portal.accounts.models import SignOn
from portal.core import encryption
from portal.core.errors import ForbiddenError
from portal.governance.claims import admit
from portal.governance.provider_session import ProviderSession
from portal.governance.views import callback_url

logger = logging.getLogger(__name__)

# Groups are read at login, so this is how long one that was taken away can still count.
LOGIN_LIFETIME = timedelta(hours=12)


class _Client(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return callback_url(request, self.provider_id)

    def get_client(self, request: HttpRequest, app: SocialApp) -> Any:
        client = super().get_client(request, app)
        if client.basic_auth and not app.secret.isascii():
            # As RFC 6749, 2.3.1 says. requests would try Latin-1.
            client.consumer_secret = quote_plus(app.secret)
        return client


class _Provider(OpenIDConnectProvider):
    oauth2_adapter_class = _Client


def _refusal(request: HttpRequest, reason: str, status: int = 403) -> HttpResponse:
    return render(request, "governance/refused.html", {"reason": reason}, status=status)


def _failure(request: HttpRequest, name: str, cause: object) -> HttpResponse:
    logger.warning("sign-on through %s failed: %s", name, cause)
    reason = f"The login through {name} failed. Try again; if it persists, Busboard's log tells an admin why."
    return _refusal(request, reason, 502)


class SignOnAdapter(DefaultSocialAccountAdapter):
    def get_provider(self, request: HttpRequest, provider: str, client_id: str | None = None) -> _Provider:
        row = get_object_or_404(SignOn, name=provider, enabled=True)
        secret = encryption.resolve(encryption.decrypt(row.encrypted_secret).get("client_secret", ""))
        options = {"server_url": row.issuer, "scope": row.scopes.split(), "oauth_pkce_enabled": True}
        options["token_auth_method"] = "client_secret_basic" if row.basic_auth else ""
        app = SocialApp(
            provider=_Provider.id,
            provider_id=row.name,
            client_id=row.client_id,
            secret=secret,
            settings=options,
        )
        return _Provider(request, app)

    def get_requests_session(self) -> ProviderSession:
        return ProviderSession()

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> Any:
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        raise ImmediateHttpResponse(_finish(request, sociallogin))

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: _Provider,
        error: Any = None,
        exception: Any = None,
        extra_context: Any = None,
    ) -> NoReturn:
        if exception:
            response = _failure(request, provider.sub_id, exception.__cause__ or exception)
        elif code := request.GET.get("error"):
            response = _refusal(request, f"{provider.sub_id} did not log you in: {code[:80]}.")
        else:
            response = _refusal(request, "This login has expired, or began in another browser. Try again.")
        raise ImmediateHttpResponse(response)


def _finish(request: HttpRequest, sociallogin: SocialLogin) -> HttpResponse:
    provider, told = (
        get_object_or_404(SignOn, name=sociallogin.account.provider),
        sociallogin.account.extra_data,
    )
    token, about = told.get("id_token", {}), told.get("userinfo", {})
    if not token.get("sub") or about.get("sub", token["sub"]) != token["sub"]:
        return _failure(request, provider.name, "it gave no ID token, or one for another person")
    try:
        user = admit(provider, about | token)
    except ForbiddenError as error:
        return _refusal(request, str(error))
    login(request, user)
    request.session.set_expiry(timezone.now() + LOGIN_LIFETIME)
    audit(user.principal, "login", f"user {user}", f"through {provider}")
    wished = sociallogin.state.get("next")
    return redirect(wished if url_has_allowed_host_and_scheme(wished, None) and wished[0] == "/" else "home")


def answer(request: HttpRequest, name: str, *, is_callback: bool) -> HttpResponse:
    view = OAuth2CallbackView if is_callback else OAuth2LoginView
    try:
        response: HttpResponse = view.adapter_view(_Client(request, name))(request)
    except (RequestException, KeyError, ValueError, encryption.SecretError) as error:
        return _failure(request, name, f"{type(error).__name__}: {error}")
    return response
