from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from unfold.widgets import UnfoldAdminTextInputWidget

from cep.columns import ColumnType
from portal.configuration.component_admin import ComponentAdmin
from portal.core.errors import ParameterError
from portal.streams.admin import RunnableAdmin
from portal.streams.forms import ColumnsField, SettlingForm, code_area
from portal.streams.models import Stream
from portal.tables.checks import check_table
from portal.tables.models import Table


class KeyField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [name.strip() for name in (value or "").split(",") if name.strip()]


class TableForm(SettlingForm):
    field_of = {"from": "source_name", "share": "share_subject", "follow": "follow_subject"}

    columns = ColumnsField(
        widget=code_area(6, "id long\nprice float"),
        help_text=f"A name and a type on each line. The types: {', '.join(ColumnType)}. "
        "A removed column's values are lost.",
    )
    key = KeyField(
        widget=UnfoldAdminTextInputWidget, help_text="Columns, with commas between. It cannot be changed."
    )
    delete_when = forms.CharField(
        required=False,
        widget=code_area(1, "status = 'done'"),
        help_text="Such a row of that stream deletes its key.",
    )

    def check(self) -> None:
        try:
            check_table(self.instance)
        except ParameterError as error:
            field = self.field_of.get(error.part, error.part)
            self.add_error(field if field in self.fields else None, str(error))


@admin.register(Table)
class TableAdmin(RunnableAdmin):
    component_kind = "table"
    form = TableForm
    actions = ["enable", "disable", "restart"]
    list_display = ["name", "source_name", "replicas", "partitions", *ComponentAdmin.live_columns, "page"]
    fieldsets = [
        (
            None,
            {
                "fields": [
                    ("name", "enabled"),
                    "description",
                    "columns",
                    "key",
                    ("source_name", "delete_when"),
                ]
            },
        ),
        (
            "Replication",
            {
                "fields": [
                    ("replicas", "partitions", "preferred_leader"),
                    ("batch_size", "check_interval_ms", "reconnect_interval_ms"),
                ]
            },
        ),
        ("Over a bus", {"fields": [("share_bus", "share_subject"), ("follow_bus", "follow_subject")]}),
    ]
    fixed_fields = ("name", "partitions")

    def get_deleted_objects(
        self, objs: Sequence[Table], request: HttpRequest
    ) -> tuple[Any, Any, Any, list[str]]:
        streams = [stream for table in objs for stream in (table.writes, table.deltas)]
        users = self.admin_site.get_model_admin(Stream).get_deleted_objects(streams, request)[3]
        own = tuple(f"/tables/table/{table.pk}/" for table in objs)
        deleted = [f"Table {table}, with all its rows and its two streams" for table in objs]
        return (
            deleted,
            {"tables": len(objs)},
            set(),
            [each for each in users if not any(link in each for link in own)],
        )

    @admin.display(description="")
    def page(self, table: Table) -> str:
        return format_html(
            '<a class="bb-link" href="{}?{}">Open</a>', reverse("tables"), urlencode({"table": table.name})
        )
