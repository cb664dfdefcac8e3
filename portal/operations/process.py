"""What every long-running process does at its start and its end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from bus.errors import BusboardError
from portal.core.http.proxies import trusted_networks
from portal.core.installation import check_storage, open_installation
from portal.core.logs import IS_JSON, event, log_as
from portal.core.memory import memory_kept_tidy

logger = logging.getLogger(__name__)


@contextmanager
def logged_as(kind: str) -> Iterator[None]:
    log_as(kind)
    logger.info("%s started", kind, extra=event("process started"))
    try:
        yield
    except BusboardError as error:
        if not IS_JSON:
            raise
        logger.critical("%s", error, extra=event("process failed"))
        raise SystemExit(1) from None
    logger.info("%s stopped", kind, extra=event("process stopped"))


@contextmanager
def running_as(kind: str) -> Iterator[None]:
    """Opens the installation, and lets the others know of this process."""
    with logged_as(kind):
        open_installation(running=True)
        from portal.runtime.capacity.presence import present_as

        check_storage()
        trusted_networks()
        with present_as(kind), memory_kept_tidy(waits_for_lull=kind == "web"):
            yield
