from django.contrib import admin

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
