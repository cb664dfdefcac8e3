from typing import Any

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import escape
from unfold.widgets import UnfoldAdminSelectWidget

from portal.accounts.models import RestrictedRole, SignOn, role_choices
from portal.configuration.forms import SpecForm, code_area
from portal.configuration.spec_admin import SpecAdmin
from portal.governance.services import ROLES, SIGN_ON_PROVIDERS
from portal.governance.views import callback_url

# Busboard keeps nothing in these.
admin.site.unregister([EmailAddress, SocialAccount, SocialApp, SocialToken])


class RoleForm(SpecForm):
    def has_changed(self) -> bool:
        """Saving it as it is opens a bus again that has come back as another kind."""
        return True


@admin.register(RestrictedRole)
class RoleAdmin(SpecAdmin):
    service = ROLES
    spec_form = RoleForm
    list_display = ["name", "level", "bus_names", "masked", "description"]

    def get_fieldsets(self, request: HttpRequest, obj: RestrictedRole | None = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        dict(fieldsets)[None]["description"] = (
            "A role sees only what is named here. Name it viewer or operator to restrict that built-in role."
        )
        return fieldsets

    @admin.display(description="Buses")
    def bus_names(self, role: RestrictedRole) -> str:
        return ", ".join(rule.bus for rule in role.restriction.buses)

    @admin.display(description="Masked fields")
    def masked(self, role: RestrictedRole) -> str:
        return ", ".join(name for mask in role.restriction.masks for name in mask.fields)


class GroupsField(forms.CharField):
    """A `group: role` a line. A group's own name may hold colons and equals signs."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(": ".join, value.items())) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> Any:
        roles: dict[str, str] = {}
        for line in filter(None, map(str.strip, (value or "").splitlines())):
            group, _, role = map(str.strip, line.rpartition(":"))
            if not group:
                raise forms.ValidationError(f"{line!r} names no role; write a group, a colon and a role")
            roles.setdefault(group, role)
        return roles


@admin.register(SignOn)
class SignOnAdmin(SpecAdmin):
    service = SIGN_ON_PROVIDERS
    own_fields = {
        "groups": GroupsField(widget=code_area(4, "bus-admins: admin\ntraders: viewer")),
        "default_role": forms.ChoiceField(
            choices=lambda: [("", "None: they cannot log in"), *role_choices()],
            widget=UnfoldAdminSelectWidget,
        ),
    }
    list_display = ["name", "label", "issuer", "enabled"]

    def get_fieldsets(self, request: HttpRequest, obj: SignOn | None = None) -> Any:
        fieldsets, address = (
            super().get_fieldsets(request, obj),
            callback_url(request, obj.name if obj else "NAME"),
        )
        dict(fieldsets)["OpenID Connect"]["description"] = (
            f"Register this redirect address with the provider: {escape(address)}"
        )
        return fieldsets
