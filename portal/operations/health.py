"""What a load balancer asks. Both routes are open to all, so they tell nothing but yes, or what is missing."""

import asyncio
import threading

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse

from bus.redis.client import REDIS_FAILURES
from portal.core.db.connections import in_thread, shared_redis
from portal.core.http.problems import ANSWERABLE
from portal.operations.migration_state import migration_state
from portal.runtime.status import read_status

_READY_WITHIN_SECONDS = 3

# Later on, a bridge that moves between workers is no reason to take this web process out of service.
_local_bus_has_run = threading.Event()


async def healthz(request: HttpRequest) -> HttpResponse:
    """Whether the commands work."""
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


async def _redis_problem() -> str | None:
    try:
        await asyncio.wait_for(shared_redis().ping(), _READY_WITHIN_SECONDS)
    except REDIS_FAILURES:
        return "Redis is not available"
    return None


async def _database_problem() -> str | None:
    try:
        state = await asyncio.wait_for(in_thread(migration_state), _READY_WITHIN_SECONDS)
    except (DatabaseError, InterfaceError, TimeoutError):
        return "the database is not available"
    return "the database needs `busboard migrate`" if state.missing else None


async def readyz(request: HttpRequest) -> HttpResponse:
    """Whether this web process can serve now. It needs no worker: the pages are where one sees that none runs."""
    problems = list(filter(None, await asyncio.gather(_redis_problem(), _database_problem())))
    text = "\n".join(problems) or "ready"
    return HttpResponse(f"{text}\n", status=503 if problems else 200, content_type="text/plain")
