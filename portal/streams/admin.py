from collections.abc import Sequence
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from portal.accounts.admin_base import AuditedAdmin, principal_of
from portal.buses.models import Bus
from portal.configuration.component_admin import ComponentAdmin
from portal.core.errors import ANSWERABLE, describe
from portal.streams.adapters.preview import Preview, preview_adapter
from portal.streams.dataflow import settle
from portal.streams.forms import AdapterForm, QueryForm, StreamForm
from portal.streams.models import Adapter, Query, Stream


class SettlingAdmin(AuditedAdmin):
    audits_values = True
    search_fields = ["name"]
    fixed_fields: tuple[str, ...] = ("name",)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.save()
        settle()

    @admin.display(description="")
    def page(self, instance: Any) -> str:
        address = f"{reverse('streams')}?{urlencode({self.opts.model_name: instance.name})}"
        return format_html('<a class="bb-link" href="{}">Open</a>', address)


class RunnableAdmin(SettlingAdmin, ComponentAdmin):
    enabling_words = ("started", "stopped")
    actions = ["enable", "disable", "restart", "duplicate"]
    change_form_outer_before_template = "streams/controls.html"

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        labels = {"enable": "Start", "disable": "Stop"}
        return {
            name: (run, name, labels.get(name, label))
            for run, name, label in super().get_actions(request).values()
        }

    @admin.action(description="Restart")
    def restart(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        def change(instance: Any) -> None:
            instance.enabled, instance.restarts = True, instance.restarts + 1

        self.change_each(request, queryset, change, "restarted")

    @admin.action(description="Duplicate")
    def duplicate(self, request: HttpRequest, queryset: QuerySet[Any]) -> HttpResponse | None:
        if len(queryset) != 1:
            self.message_user(request, "Select one to duplicate.", messages.WARNING)
            return None
        return redirect(f"{reverse(f'admin:streams_{self.opts.model_name}_add')}?copy={queryset[0].pk}")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """A copy is only a filled-in form, since running it unchanged would double every row."""
        original = self.get_object(request, request.GET.get("copy", ""))
        if original is None:
            return dict(super().get_changeform_initial_data(request))
        return model_to_dict(original, exclude=["id"]) | {"name": f"{original.name[:59]}-copy"}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        if original := context.get("original"):
            cells = (self.live_state, self.live_rate, self.live_lag, self.live_error)
            context["can_duplicate"] = "duplicate" in self.actions
            context["live"] = [cell(original) for cell in cells]
        return super().render_change_form(request, context, *args, **kwargs)


@admin.register(Stream)
class StreamAdmin(SettlingAdmin):
    form = StreamForm
    fieldsets = [
        (None, {"fields": ["name", "description", "columns", "time"]}),
        (None, {"fields": ["time_column", "lateness_ms"], "classes": ["bb-when-time-column"]}),
        ("Named window", {"fields": ["keep"], "classes": ["collapse"]}),
    ]
    list_display = ["name", "column_names", "time_rule", "description", "page"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Stream]:
        return Stream.objects.filter(table_name="")

    @admin.display(description="Columns")
    def column_names(self, stream: Stream) -> str:
        names = [name for name, _ in stream.columns]
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")

    @admin.display(description="A row's time")
    def time_rule(self, stream: Stream) -> str:
        return (
            f"column {stream.time_column}"
            if stream.time == "column"
            else "query"
            if stream.derived
            else stream.time
        )

    def get_deleted_objects(
        self, objs: Sequence[Stream], request: HttpRequest
    ) -> tuple[Any, Any, Any, list[str]]:
        deleted, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        names = {stream.name for stream in objs}
        users = [f"Query: {query}" for query in Query.objects.all() if names & {*query.reads, *query.writes}]
        return deleted, counts, forbidden, [*protected, *users]


@admin.register(Query)
class QueryAdmin(RunnableAdmin):
    component_kind = "query"
    form = QueryForm
    fields = ["name", "enabled", "ccl", "partitions"]
    list_display = ["name", "flow", *ComponentAdmin.live_columns, "page"]

    @admin.display(description="Flow")
    def flow(self, query: Query) -> str:
        return f"{', '.join(query.reads)} → {', '.join(query.writes)}"


@admin.register(Adapter)
class AdapterAdmin(RunnableAdmin):
    component_kind = "adapter"
    form = AdapterForm
    change_form_after_template = "streams/preview.html"
    fieldsets = [
        (None, {"fields": [("name", "enabled"), "direction", "bus", "stream", "subject"]}),
        (None, {"fields": ["sources"], "classes": ["bb-when-direction-input"]}),
        (
            None,
            {
                "fields": ["subject_column", "control_subjects", "format"],
                "classes": ["bb-when-direction-output"],
            },
        ),
        (
            "Certified delivery",
            {
                "description": "Between Busboard's own parts, or through the broker's streams. "
                "TIBCO's certified protocol is not public: its certified senders are received as ordinary messages, "
                "which the adapter counts and warns of.",
                "fields": [
                    ("cm_name", "cm_ledger"),
                    ("cm_listeners", "cm_time_limit"),
                    ("cm_sync", "cm_request_old"),
                ],
            },
        ),
    ]
    list_display = ["name", "flow", *ComponentAdmin.live_columns, "page"]
    list_select_related = ["bus", "stream"]

    class Media:
        js = ["adapter_form.js"]

    @admin.display(description="Flow")
    def flow(self, adapter: Adapter) -> str:
        subject = adapter.subject or f"(column {adapter.subject_column})"
        ends = [f"{adapter.bus} {subject}", adapter.stream.name]
        return " → ".join(ends if adapter.direction == Adapter.INPUT else reversed(ends))

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        context["choices"] = {
            "buses": {
                bus.pk: {
                    "has_own_format": bool(bus.bus_kind.payload_format),
                    "separator": bus.syntax.separator,
                    "pattern": bus.syntax.below(["orders"]),
                }
                for bus in Bus.objects.all()
            },
            "streams": {stream.pk: stream.columns for stream in Stream.objects.all()},
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.preview))
        return [path("preview/", view, name="streams_adapter_preview"), *super().get_urls()]

    def preview(self, request: HttpRequest) -> JsonResponse:
        """Tries what the form holds now, without saving it."""
        data = request.POST.copy()
        data["name"] = data.get("name") or "this-adapter"
        form = self.get_form(request)(data, instance=self.get_object(request, request.GET.get("id", "")))
        mistakes = [
            f"{form[name].label}: {error}" if name in form.fields else error
            for name, errors in form.errors.items()
            for error in errors
        ]
        try:
            shown = (
                Preview("", [], [], mistakes)
                if mistakes
                else async_to_sync(preview_adapter)(principal_of(request), form.instance)
            )
        except ANSWERABLE as error:
            shown = Preview("", [], [], [describe(error)[1].detail])
        return JsonResponse(shown._asdict())
