from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.dashboards.schemas import DashboardInfo, DashboardParam
from portal.dashboards.services import dashboard_info
from portal.sockets.topics import on_change, topic


@topic("dashboard", DashboardParam, DashboardInfo, admits_restricted=True)
def dashboard(principal: Principal, params: DashboardParam) -> AsyncGenerator[DashboardInfo]:
    return on_change(lambda: in_thread(dashboard_info, principal, params.name), pause_seconds=3)
