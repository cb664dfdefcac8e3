from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from portal.streams.admin import ColumnsField, RunnableAdmin
from portal.tables.models import Table
from portal.tables.services import TABLES


@admin.register(Table)
class TableAdmin(RunnableAdmin):
    service, component_kind, page_name = TABLES, "table", "tables"
    own_fields = {"columns": ColumnsField()}
    actions = ["enable", "disable", "restart"]
    list_display = ["name", "fed_from", "replicas", "partitions", *RunnableAdmin.live_columns, "page"]

    @admin.display(ordering="source_name")
    def fed_from(self, table: Table) -> str:
        return table.source_name

    def get_deleted_objects(
        self, objs: Sequence[Table], request: HttpRequest
    ) -> tuple[Any, Any, Any, list[str]]:
        deleted = [f"Table {table}, with all its rows and its two streams" for table in objs]
        return deleted, {"tables": len(objs)}, set(), self.required_by(objs)
