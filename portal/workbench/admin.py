from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from bus.errors import BusboardError
from portal.accounts.admin_base import AuditedAdmin, utc_column
from portal.workbench.comparisons import stored_settings
from portal.workbench.lists import all_lists
from portal.workbench.models import ComparisonRules, MessageList


@admin.register(MessageList)
class MessageListAdmin(AuditedAdmin):
    """The messages are edited in the Workbench."""

    audits_values = True
    fields = ["name", "owner"]
    list_display = ["name", "count", "owner", utc_column("changed", "Saved"), "page"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[MessageList]:
        return all_lists()

    @admin.display(description="")
    def page(self, row: MessageList) -> str:
        return format_html(
            '<a class="bb-link" href="{}?view=lists&name={}">Open</a>', reverse("workbench"), row.name
        )


class ComparisonForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_settings(self) -> dict[str, Any]:
        try:
            return stored_settings(self.cleaned_data["settings"])
        except BusboardError as error:
            raise forms.ValidationError(str(error)) from None


@admin.register(ComparisonRules)
class ComparisonRulesAdmin(AuditedAdmin):
    audits_values = True
    form = ComparisonForm
    fields = ["name", "settings"]
    list_display = ["name", "settings"]
