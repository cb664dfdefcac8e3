from typing import Any

from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView, LogoutView, redirect_to_login
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from portal.accounts import services, throttle
from portal.accounts.audit import audit
from portal.accounts.models import LoginLink, SignOn, User
from portal.core.db.notices import announce_access_change
from portal.core.http.proxies import client_address


class ThrottledLoginForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "The name or the password is wrong.",
    }

    def clean(self) -> dict[str, Any]:
        username = self.cleaned_data.get("username", "")
        address = client_address(self.request.META) if self.request else ""
        if not self.errors and not throttle.admit(username, address):
            minutes = throttle.WINDOW.seconds // 60
            raise ValidationError(
                f"Too many failed logins. Try again in {minutes} minutes.", code="throttled"
            )
        return super().clean()


class Login(LoginView):
    form_class = ThrottledLoginForm
    template_name = "accounts/login.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context, providers=SignOn.objects.filter(enabled=True))

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        user = form.get_user()
        assert isinstance(user, User)
        throttle.forgive(user.get_username())
        audit(user.principal, "login", f"user {user}", "with a password")
        return super().form_valid(form)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        status = 429 if form.has_error("__all__", "throttled") else 200
        return self.render_to_response(self.get_context_data(form=form), status=status)


class Logout(LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().post(request, *args, **kwargs)
        announce_access_change()
        return response


@never_cache
@require_GET
def login_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := LoginLink.redeem(secret):
        login(request, user)
        audit(user.principal, "login", f"user {user}", "with a link")
    elif not request.user.is_authenticated:
        return render(request, "accounts/spent_link.html", status=403)
    return redirect("home")


def admin_login(request: HttpRequest) -> HttpResponse:
    if not isinstance(request.user, User):
        return redirect_to_login(request.GET.get("next", ""))
    if not request.user.is_staff:
        raise PermissionDenied(f"The admin pages need the admin role, and you have {request.user.role}.")
    return redirect("admin:index")


@login_required
def password(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    if user.sign_on:
        raise PermissionDenied(
            f"You log in through {user.sign_on.label or user.sign_on}. Change your password there."
        )
    # Someone who came in by a link has no old password to give.
    form_class = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = form_class(user, request.POST or None)
    if form.is_valid():
        services.set_password(user.principal, user, form.cleaned_data["new_password1"])
        update_session_auth_hash(request, user)
        return redirect("overview")
    return render(request, "accounts/password.html", {"form": form})
