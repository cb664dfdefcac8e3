import threading

from django.http import HttpRequest, HttpResponse

from portal.errors import ANSWERABLE
from portal.runtime.status import read_status

# Later on, a bridge that moves between workers is no reason to take this web process out of service.
_local_bus_has_run = threading.Event()


async def healthz(request: HttpRequest) -> HttpResponse:
    """Open to all, so it tells nothing but whether the commands work."""
    try:
        status = await read_status()
    except ANSWERABLE:
        return HttpResponse("Redis or the database is not available\n", status=503, content_type="text/plain")
    local = next((each for each in status.components if (each.kind, each.name) == ("bridge", "local")), None)
    if status.workers and local and local.state in ("running", "disabled"):
        _local_bus_has_run.set()
    if not _local_bus_has_run.is_set():
        return HttpResponse("starting\n", status=503, content_type="text/plain")
    return HttpResponse("ok\n", content_type="text/plain")
