from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from portal.accounts.admin_base import AuditedAdmin
from portal.certified.models import Correspondent
from portal.core.db.notices import announce_configuration_change


@admin.register(Correspondent)
class CorrespondentAdmin(AuditedAdmin):
    """Components make these. Deleting one lets its component go to any machine, and take any ledger there."""

    list_display = fields = ["name", "component", "bus", "ledger", "host", "durable_stream"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Correspondent | None = None) -> bool:
        return False

    def delete_model(self, request: HttpRequest, obj: Correspondent) -> None:
        self.delete_queryset(request, Correspondent.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Correspondent]) -> None:
        super().delete_queryset(request, queryset)
        announce_configuration_change()
