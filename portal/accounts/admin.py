from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminSelectWidget

from portal.accounts.admin_base import AuditedAdmin, utc_column
from portal.accounts.models import AuditEntry, Token, User, role_choices
from portal.accounts.roles import Role

admin.site.unregister(Group)


class TokenForm(forms.ModelForm[Token]):
    role = forms.ChoiceField(choices=role_choices, widget=UnfoldAdminSelectWidget)


class UserForm(forms.ModelForm[User]):
    role = forms.ChoiceField(choices=role_choices, widget=UnfoldAdminSelectWidget)
    new_password = forms.CharField(
        label="Password",
        required=False,
        strip=False,
        validators=[validate_password],
        widget=UnfoldAdminPasswordWidget(attrs={"autocomplete": "new-password"}),
        help_text="Leave it empty to keep the present one. A user with none logs in by `busboard user link NAME`.",
    )

    def clean(self) -> dict[str, Any] | None:
        stays_admin = self.cleaned_data.get("role") == Role.ADMIN and self.cleaned_data.get("is_active")
        other_admins = User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk=self.instance.pk)
        if not stays_admin and not other_admins.exists():
            raise forms.ValidationError("This is the only admin. Make another user an admin first.")
        if self.instance.sign_on and self.cleaned_data.get("new_password"):
            self.add_error(
                "new_password", f"This user logs in through {self.instance.sign_on}, and has none."
            )
        return super().clean()

    def save(self, commit: bool = True) -> User:
        if self.cleaned_data["new_password"] or not self.instance.pk:
            self.instance.set_password(self.cleaned_data["new_password"] or None)
        return super().save(commit)


@admin.register(User)
class UserAdmin(AuditedAdmin):
    form = UserForm
    fields = ["username", "role", "new_password", "is_active"]
    list_display = ["username", "role", "sign_on", "is_active", utc_column("last_login", "Last login")]
    search_fields = ["username"]
    ordering = ["username"]

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return obj != request.user and bool(super().has_delete_permission(request, obj))


@admin.register(Token)
class TokenAdmin(AuditedAdmin):
    form = TokenForm
    fields = ["name", "role"]
    list_display = ["name", "role", utc_column("created", "Created")]
    ordering = ["name"]

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        if change:
            obj.save()
        else:
            request.META["busboard.new_token"] = obj.issue()

    def response_add(
        self, request: HttpRequest, obj: Token, post_url_continue: str | None = None
    ) -> HttpResponse:
        # Rendered at once: a redirect would carry the secret in a cookie.
        context = {"title": f"Token {obj}", "token": obj, "secret": request.META["busboard.new_token"]}
        return TemplateResponse(
            request, "accounts/new_token.html", self.admin_site.each_context(request) | context
        )


@admin.register(AuditEntry)
class AuditEntryAdmin(ModelAdmin):
    list_display = [utc_column("time", "Time"), "actor", "action", "target", "detail"]
    list_display_links = None
    list_filter = ["action"]
    search_fields = ["actor", "target", "detail"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: AuditEntry | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: AuditEntry | None = None) -> bool:
        return False
