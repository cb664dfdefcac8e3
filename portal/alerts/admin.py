from collections.abc import Sequence
from copy import copy
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from portal.accounts.admin_base import AuditedAdmin, principal_of
from portal.accounts.audit import audit
from portal.alerts import forms
from portal.alerts.actions import catalogue
from portal.alerts.models import Destination, MailServer, Rule, Schedule
from portal.alerts.notices.destinations import send_test
from portal.configuration.component_admin import ComponentAdmin
from portal.streams.dataflow import settle


@admin.register(Rule)
class RuleAdmin(ComponentAdmin):
    form = forms.RuleForm
    search_fields = ["name"]
    list_display = ["name", "enabled", "watches", "condition", "page"]
    fieldsets = [
        (None, {"fields": [("name", "enabled"), "description", ("severity", "owner")]}),
        ("Watches", {"fields": [("hierarchy", "level"), ("watched_stream", "key"), "monitor"]}),
        (
            "When",
            {"fields": ["set", "clear", ("evaluate", "hold"), ("no_data", "no_data_after"), "schedule"]},
        ),
        (None, {"fields": ["actions"]}),
    ]
    fixed_fields = ("name",)

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        obj.save()
        settle()

    def has_delete_permission(self, request: HttpRequest, obj: Rule | None = None) -> bool:
        return not (obj and obj.built_in) and bool(super().has_delete_permission(request, obj))

    @admin.display(description="Watches")
    def watches(self, rule: Rule) -> str:
        return rule.draft.hierarchy or rule.draft.stream or f"Busboard's {rule.draft.monitor}"

    @admin.display(description="Sets when")
    def condition(self, rule: Rule) -> str:
        return rule.draft.set

    @admin.display(description="")
    def page(self, rule: Rule) -> str:
        return format_html(
            '<a class="bb-link" href="{}?{}">Open</a>', reverse("alerts"), urlencode({"rule": rule.name})
        )


@admin.register(Destination)
class DestinationAdmin(AuditedAdmin):
    form = forms.DestinationForm
    list_display = ["name", "action"]
    actions = ["send_a_test"]
    fieldsets = [
        (None, {"fields": ["name", "action"]}),
        *(
            (
                None,
                {
                    "fields": [forms.parameter_field_name(name, each) for each in kind.parameters],
                    "classes": [f"bb-when-action-{name}"],
                },
            )
            for name, kind in catalogue().actions.items()
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Destination]:
        return Destination.objects.filter(rule=None)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        # Rules know it by its name.
        form.base_fields["name"] = copy(form.base_fields["name"])
        form.base_fields["name"].disabled = obj is not None
        return form

    def get_deleted_objects(
        self, objs: Sequence[Destination], request: HttpRequest
    ) -> tuple[Any, Any, Any, list[str]]:
        names = set(map(str, objs))
        users = [
            f"Rule: {rule}"
            for rule in Rule.objects.all()
            if names & {each.destination for each in rule.draft.actions}
        ]
        return list(names), {"destinations": len(names)}, set(), users

    @admin.action(description="Send a test")
    def send_a_test(self, request: HttpRequest, queryset: QuerySet[Destination]) -> None:
        for destination in queryset:
            audit(principal_of(request), "send", f"destination {destination}", "a test")
            outcome = send_test(destination)
            level = messages.ERROR if outcome.error else messages.SUCCESS
            self.message_user(request, f"{destination}: {outcome.error or f'sent. {outcome.details}'}", level)


@admin.register(Schedule)
class ScheduleAdmin(AuditedAdmin):
    form = forms.ScheduleForm
    audits_values = True
    list_display = ["name", "days", "hours", "time_zone"]
    fixed_fields = ("name",)


@admin.register(MailServer)
class MailServerAdmin(AuditedAdmin):
    form = forms.MailServerForm
    fields = [("host", "port"), "security", "sender", "user", "password"]
    list_display = ["host", "port", "sender"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return not MailServer.objects.exists() and bool(super().has_add_permission(request))
