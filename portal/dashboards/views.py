from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from portal.accounts.admin_base import principal_of
from portal.dashboards.models import Dashboard
from portal.dashboards.services import address_of


@login_required
def home(request: HttpRequest) -> HttpResponse:
    """Where a login leads."""
    board = principal_of(request).granted_rows("dashboards", Dashboard.objects.filter(home=True)).first()
    return redirect(address_of(board) if board else "overview")
