from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from bus.text.sizes import size_text
from portal.accounts.admin_base import AuditedAdmin, utc_column
from portal.core.db.notices import announce_configuration_change
from portal.history.models import Recording


@admin.register(Recording)
class RecordingAdmin(AuditedAdmin):
    """Recordings begin in Traffic. Here they are renamed, given away and cleared out."""

    audits_values = True
    fields = ["name", "owner"]
    search_fields = ["name", "owner"]
    list_display = ["name", "bus", "owner", utc_column("created", "Created"), "size", "page"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Recording]:
        return Recording.objects.filter(purpose=Recording.KEPT).select_related("bus").order_by("-pk")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Recording, form: Any, change: bool) -> None:
        """A worker may be adding to it."""
        if not self.get_queryset(request).filter(name=obj.name).exclude(pk=obj.pk).exists():
            obj.save(update_fields=self.fields)
            announce_configuration_change()
        else:
            self.message_user(
                request, f"There is a recording {obj} already, so nothing was changed.", "error"
            )

    @admin.display(description="Size", ordering="size_bytes")
    def size(self, recording: Recording) -> str:
        return size_text(recording.size_bytes)

    @admin.display(description="")
    def page(self, recording: Recording) -> str:
        query = urlencode({"bus": recording.bus_name, "recording": recording.pk})
        return format_html('<a class="bb-link" href="{}?{}">Browse</a>', reverse("traffic"), query)
