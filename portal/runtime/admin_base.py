"""What the admin pages of all components share: live state, and enabling and disabling."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from portal.accounts.admin_base import AuditedAdmin


class ComponentAdmin(AuditedAdmin):
    """For a model with `name` and `enabled`."""

    component_kind: str
    live_columns = ("live_state", "live_rate", "live_error")
    actions = ["enable", "disable"]

    def _live_cell(self, instance: Any, column: str) -> str:
        """admin.js fills it, and keeps it current."""
        return format_html(
            '<span data-status-url="{}" data-component="{}:{}" data-column="{}">…</span>',
            reverse("api-1:status"),
            self.component_kind,
            instance.name,
            column,
        )

    @admin.display(description="State")
    def live_state(self, instance: Any) -> str:
        return self._live_cell(instance, "state")

    @admin.display(description="Per second")
    def live_rate(self, instance: Any) -> str:
        return self._live_cell(instance, "rate")

    @admin.display(description="Last error")
    def live_error(self, instance: Any) -> str:
        return self._live_cell(instance, "last_error")

    @admin.action(description="Enable")
    def enable(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self._set_enabled(request, queryset, enabled=True)

    @admin.action(description="Disable")
    def disable(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self._set_enabled(request, queryset, enabled=False)

    def _set_enabled(self, request: HttpRequest, queryset: QuerySet[Any], *, enabled: bool) -> None:
        done = "enabled" if enabled else "disabled"
        names = ", ".join(instance.name for instance in queryset)
        for instance in queryset.exclude(enabled=enabled):
            instance.enabled = enabled
            instance.save(update_fields=["enabled"])
            self.log_change(request, instance, done)
        self.message_user(request, f"{done.capitalize()}: {names}.")
