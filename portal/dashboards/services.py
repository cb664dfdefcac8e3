from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.urls import reverse
from django.utils.http import urlencode

from bus.text.durations import duration_text
from portal.accounts.roles import Principal, Role
from portal.configuration.changes import Change
from portal.configuration.numbered_versions import NumberedService, with_version
from portal.configuration.plans import Plan, Step, Terms
from portal.configuration.services import SERVICES
from portal.configuration.specs import exported, validated
from portal.core.http.parameters import pick
from portal.dashboards.masks import masked_panel
from portal.dashboards.models import Dashboard
from portal.dashboards.panels import check_panels
from portal.dashboards.schemas import DashboardInfo, DashboardSave
from portal.dashboards.specs import DashboardSpec
from portal.lineage.access import exposure_of


class Dashboards(NumberedService[DashboardSpec, Dashboard]):
    spec, model, noun, section = DashboardSpec, Dashboard, "dashboard", "dashboards"
    role = Role.OPERATOR

    def find(self, spec: DashboardSpec) -> Dashboard | None:
        return Dashboard.objects.select_for_update().filter(name=spec.name).first()

    def write(self, change: Change, spec: DashboardSpec, note: str = "", *, is_new: bool = False) -> Step:
        principal = change.principal
        stored = self.find(spec) or Dashboard(owner=principal.name)
        principal.require_owner(f"dashboard {spec.name}", stored.owner, "save it under another name")
        check_panels(principal, spec.panels, stored.panels)
        if principal.role is not Role.ADMIN:
            spec = spec.model_copy(update={"owner": stored.owner, "home": stored.home})
        step = super().write(change, spec, note, is_new=is_new)
        if spec.home:
            with change.carrying():
                for other in Dashboard.objects.filter(home=True).exclude(name=spec.name):
                    super().write(change, self.spec_of(other).model_copy(update={"home": False}))
        return step

    def fill(self, row: Dashboard, spec: DashboardSpec) -> None:
        super().fill(row, spec)
        row.range_seconds = round(spec.range)
        row.panels = [each.model_dump(exclude_defaults=True) for each in spec.panels]

    def values(self, row: Dashboard) -> dict[str, Any]:
        return super().values(row) | {"range": duration_text(row.range_seconds)}

    def export_one(self, row: Dashboard) -> dict[str, Any]:
        # Without its `y`, a panel would be read as below the others.
        panels = [{"kind": each["kind"], "y": 0} | each for each in row.panels]
        return exported(self.spec_of(row)) | {"range": duration_text(row.range_seconds), "panels": panels}

    def remove(self, change: Change, rows: Sequence[Dashboard]) -> None:
        for row in rows:
            change.principal.require_owner(f"dashboard {row}", row.owner)
        super().remove(change, rows)


DASHBOARDS = Dashboards()
SERVICES.register(DASHBOARDS)


def dashboard_infos(principal: Principal) -> dict[str, DashboardInfo]:
    principal.require(Role.VIEWER)
    infos = {
        each.name: DashboardInfo(
            name=each.name,
            title=each.title,
            range=each.range_seconds,
            home=each.home,
            panels=each.panels,
            owner=each.owner,
            version=each.version,
            may_change=principal.may_change(each.owner),
        )
        for each in principal.granted_rows("dashboards", Dashboard.objects.all())
    }
    if exposure := exposure_of(principal):
        for info in infos.values():
            info.panels = [masked_panel(each, exposure) for each in info.panels]
    return infos


def dashboard_info(principal: Principal, name: str) -> DashboardInfo:
    return pick("dashboard", name, dashboard_infos(principal))


@transaction.atomic
def save_dashboard(principal: Principal, name: str, draft: DashboardSave, terms: Terms) -> Plan:
    spec = validated(DashboardSpec, draft.model_dump(exclude={"version"}) | {"name": name})
    stored = DASHBOARDS.find(spec)
    spec.owner = stored.owner if stored else principal.name
    return DASHBOARDS.save(principal, spec, terms=with_version(terms, draft.version))


def address_of(board: Dashboard) -> str:
    return f"{reverse('dashboards')}?{urlencode({'name': board.name})}"
