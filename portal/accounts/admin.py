from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminSelectWidget

from portal.accounts import services
from portal.accounts.admin_base import ServiceAdmin, principal_of, utc_column
from portal.accounts.models import Token, User, role_choices
from portal.accounts.versioned_forms import VersionedForm
from portal.core import encryption

admin.site.unregister(Group)


class TokenForm(VersionedForm):
    role = forms.ChoiceField(choices=role_choices, widget=UnfoldAdminSelectWidget)

    def clean_name(self) -> str:
        """So that a form that is sent twice makes one token."""
        name: str = self.cleaned_data["name"]
        if name != self.instance.name and Token.objects.filter(name=name).exists():
            raise forms.ValidationError(
                f"There is a token {name} already. Choose another name, or delete that one."
            )
        return name


class UserForm(VersionedForm):
    role = forms.ChoiceField(choices=role_choices, widget=UnfoldAdminSelectWidget)
    new_password = forms.CharField(
        label="Password",
        required=False,
        strip=False,
        widget=UnfoldAdminPasswordWidget(attrs={"autocomplete": "new-password"}),
        help_text="Leave it empty to keep the present one. A user with none logs in by `busboard user link NAME`.",
    )

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        try:
            if not self.errors:
                services.check_user(self.instance, self.cleaned_data["new_password"] or None)
        except forms.ValidationError as error:
            self.add_error(None, error)


@admin.register(User)
class UserAdmin(ServiceAdmin):
    form = UserForm
    fields = ["username", "role", "new_password", "is_active"]
    list_display = ["username", "role", "sign_on", "is_active", utc_column("last_login", "Last login")]
    search_fields = ["username"]
    ordering = ["username"]

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        services.save_user(principal_of(request), obj, form.cleaned_data["new_password"] or None)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[User]) -> None:
        services.delete_users(principal_of(request), list(queryset))

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return obj != request.user and bool(super().has_delete_permission(request, obj))


@admin.register(Token)
class TokenAdmin(ServiceAdmin):
    form = TokenForm
    fields = ["name", "role", "user"]
    list_display = ["name", "role", "user", utc_column("created", "Created")]
    ordering = ["name"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"user": request.user.pk, **super().get_changeform_initial_data(request)}

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "user":  # without the buttons that add and delete users
            return db_field.formfield(empty_label="Nobody", widget=UnfoldAdminSelectWidget)
        return super().formfield_for_dbfield(db_field, request, **options)

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        if secret := services.save_token(principal_of(request), obj):
            # Only until the next page has shown it.
            request.session[f"token {obj.pk}"] = encryption.encrypt({"token": secret})

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Token]) -> None:
        services.revoke_tokens(principal_of(request), queryset)

    def response_add(
        self, request: HttpRequest, obj: Token, post_url_continue: str | None = None
    ) -> HttpResponse:
        return redirect("admin:accounts_token_new", obj.pk)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.show_once)
        return [path("<int:pk>/new/", view, name="accounts_token_new"), *super().get_urls()]

    def show_once(self, request: HttpRequest, pk: int) -> HttpResponse:
        token = get_object_or_404(Token, pk=pk)
        secret = encryption.decrypt(request.session.pop(f"token {pk}", "")).get("token")
        context = {"title": f"Token {token}", "token": token, "secret": secret}
        return TemplateResponse(
            request, "accounts/new_token.html", self.admin_site.each_context(request) | context
        )
