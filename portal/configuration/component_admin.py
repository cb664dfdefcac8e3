"""What the admin pages of all components share: live state, and enabling and disabling."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from bus.errors import BusboardError
from portal.accounts.admin_base import principal_of
from portal.configuration.spec_admin import SpecAdmin


class ComponentAdmin(SpecAdmin):
    """For a model with `name` and `enabled`."""

    component_kind: str
    live_columns = ("live_state", "live_rate", "live_lag", "live_error")
    enabling_words = ("enabled", "disabled")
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

    @admin.display(description="Lag (ms)")
    def live_lag(self, instance: Any) -> str:
        return self._live_cell(instance, "lag_ms")

    @admin.display(description="Last error")
    def live_error(self, instance: Any) -> str:
        return self._live_cell(instance, "last_error")

    @admin.action(description="Enable")
    def enable(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.change_each(request, queryset, self.enabling_words[0], lambda row: {"enabled": True})

    @admin.action(description="Disable")
    def disable(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.change_each(request, queryset, self.enabling_words[1], lambda row: {"enabled": False})

    def change_each(
        self,
        request: HttpRequest,
        queryset: QuerySet[Any],
        done: str,
        columns: Callable[[Any], dict[str, Any]],
    ) -> None:
        """All or nothing."""
        rows = list(queryset)
        try:
            with transaction.atomic():
                for row in rows:
                    self.service.update(principal_of(request), row, done, **columns(row))
        except BusboardError as error:
            self.message_user(request, f"Nothing was {done}: {error}.", messages.ERROR)
        else:
            self.message_user(request, f"{done.capitalize()}: {', '.join(map(str, rows))}.")
