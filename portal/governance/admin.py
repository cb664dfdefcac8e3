from typing import Any

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import escape

from portal.accounts.admin_base import AuditedAdmin
from portal.accounts.models import RestrictedRole, SignOn
from portal.accounts.restrictions import GRANTED
from portal.governance.forms import RoleForm, SignOnForm
from portal.governance.rules import holders_of
from portal.governance.views import callback_url

# Busboard keeps nothing in these.
admin.site.unregister([EmailAddress, SocialAccount, SocialApp, SocialToken])


@admin.register(RestrictedRole)
class RoleAdmin(AuditedAdmin):
    fixed_fields = ("name",)
    form = RoleForm
    audits_values = True
    fieldsets = [
        (
            None,
            {
                "description": "A role sees only what is named here. "
                "Name it viewer or operator to restrict that built-in role.",
                "fields": ["name", "level", "description"],
            },
        ),
        ("Traffic", {"fields": ["buses", "masks"]}),
        (
            "Grants",
            {
                "description": "A name on each line; a final * stands for any ending. Masks apply to recordings, "
                "but not to rows, metrics or alerts.",
                "fields": [GRANTED[:2], GRANTED[2:4], GRANTED[4:]],
            },
        ),
    ]
    list_display = ["name", "level", "bus_names", "masked", "description"]

    @admin.display(description="Buses")
    def bus_names(self, role: RestrictedRole) -> str:
        return ", ".join(rule.bus for rule in role.restriction.buses)

    @admin.display(description="Masked fields")
    def masked(self, role: RestrictedRole) -> str:
        return ", ".join(name for mask in role.restriction.masks for name in mask.fields)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        *found, protected = super().get_deleted_objects(objs, request)
        return *found, [*protected, *(holder for role in objs for holder in holders_of(role))]


@admin.register(SignOn)
class SignOnAdmin(AuditedAdmin):
    fixed_fields = ("name",)
    form = SignOnForm
    list_display = ["name", "label", "issuer", "enabled"]

    def get_fieldsets(self, request: HttpRequest, obj: SignOn | None = None) -> Any:
        address = callback_url(request, obj.name if obj else "NAME")
        return [
            (None, {"fields": ["name", "label", "enabled"]}),
            (
                "OpenID Connect",
                {
                    "description": f"Register this redirect address with the provider: {escape(address)}",
                    "fields": ["issuer", "client_id", "client_secret", "basic_auth", "scopes"],
                },
            ),
            ("Roles", {"fields": ["groups_claim", "group_roles", "default_role"]}),
        ]
