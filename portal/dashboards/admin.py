from django.contrib import admin
from django.utils.html import format_html

from portal.accounts.admin_base import AuditedAdmin
from portal.dashboards.models import Dashboard
from portal.dashboards.services import address_of


@admin.register(Dashboard)
class DashboardAdmin(AuditedAdmin):
    """The panels are arranged on the dashboard's own page."""

    audits_values = True
    fields = ["name", "title", "owner", "range_seconds", "home"]
    list_display = ["name", "title", "owner", "home", "page"]

    @admin.display(description="")
    def page(self, board: Dashboard) -> str:
        return format_html('<a class="bb-link" href="{}">Open</a>', address_of(board))
