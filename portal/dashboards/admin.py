from django.contrib import admin
from django.utils.html import format_html

from portal.configuration.spec_admin import SpecAdmin
from portal.dashboards.models import Dashboard
from portal.dashboards.services import DASHBOARDS, address_of


@admin.register(Dashboard)
class DashboardAdmin(SpecAdmin):
    """The panels are arranged on the dashboard's own page."""

    service = DASHBOARDS
    fields = ["name", "title", "owner", "range", "home"]
    list_display = ["name", "title", "owner", "home", "page"]

    @admin.display(description="")
    def page(self, board: Dashboard) -> str:
        return format_html('<a class="bb-link" href="{}">Open</a>', address_of(board))
