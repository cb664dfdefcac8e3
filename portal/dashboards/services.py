"""Reading and saving dashboards on a user's behalf."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils.http import urlencode

from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.core.db.validators import validate_name
from portal.core.errors import ConflictError, ParameterError
from portal.core.http.parameters import pick
from portal.dashboards.masks import masked_panel
from portal.dashboards.models import Dashboard
from portal.dashboards.panels import stored_panels
from portal.dashboards.schemas import DashboardInfo, DashboardSave
from portal.lineage.access import exposure_of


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
def save_dashboard(principal: Principal, name: str, draft: DashboardSave) -> None:
    principal.require(Role.OPERATOR)
    try:
        validate_name(name)
    except ValidationError as error:
        raise ParameterError("name", error.messages[0]) from None
    board = Dashboard.objects.select_for_update().filter(name=name).first() or Dashboard(
        name=name, owner=principal.name
    )
    if draft.version != board.version:
        what = (
            "was deleted"
            if not board.pk
            else "has been saved by someone else"
            if draft.version
            else "exists already"
        )
        raise ConflictError(f"dashboard {name} {what}; open it again, or save yours under another name")
    principal.require_owner(f"dashboard {board}", board.owner, "save it under another name")
    board.panels = stored_panels(principal, draft.panels, board.panels)
    board.title, board.range_seconds = draft.title, round(draft.range)
    board.home = draft.home if principal.role is Role.ADMIN else board.home
    audit(principal, "change" if board.pk else "create", f"dashboard {board}")
    board.save()


@transaction.atomic
def delete_dashboard(principal: Principal, name: str) -> None:
    board = pick("dashboard", name, {each.name: each for each in Dashboard.objects.all()})
    principal.require_owner(f"dashboard {board}", board.owner)
    audit(principal, "delete", f"dashboard {board}")
    board.delete()


def address_of(board: Dashboard) -> str:
    return f"{reverse('dashboards')}?{urlencode({'name': board.name})}"
