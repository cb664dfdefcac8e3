"""Keeps the private Redis and SQLite working while their disk is full. `up` has it look about once a second."""

import logging
import math
import sqlite3
import time
from contextlib import suppress
from typing import Any

import redis

from bus.redis.client import REDIS_FAILURES, open_blocking_redis
from portal.core.db.sqlite_room import keep_spare_pages, sqlite_file
from portal.core.reserve import Space, space_of
from portal.operations.host.private_redis import PrivateRedis
from portal.runtime.capacity.storage import UNSAVED_KEY

logger = logging.getLogger(__name__)

# A Redis that syncs every write exits when one fails. With this it only refuses them, until it is told to stop saving.
_LENIENT = ["--appendfsync", "everysec"]
_SPARE_SECONDS = 60


class DiskGuard:
    def __init__(self, own_redis: PrivateRedis | None) -> None:
        self._redis = own_redis if own_redis and own_redis.persists else None
        self._command = list(own_redis.child.command) if own_redis else []
        self._database, self._spared_at = sqlite_file(), -math.inf
        self._client = open_blocking_redis(self._redis.url) if self._redis else None
        self._is_tight = False

    def look(self) -> None:
        if self._redis and self._client:
            with suppress(*REDIS_FAILURES):
                self._guard_redis(self._redis, self._client)
        if self._database:
            space = space_of(self._database.parent)
            if space.is_below(space.low_bytes) or time.monotonic() > self._spared_at + _SPARE_SECONDS:
                self._spared_at = time.monotonic()
                with suppress(sqlite3.OperationalError):
                    keep_spare_pages(self._database)

    def _guard_redis(self, own: PrivateRedis, client: redis.Redis) -> None:
        space = space_of(own.log_file.parent)
        is_full = space.is_below(space.critical_bytes)
        own.child.command = self._command + _LENIENT * is_full
        if self._is_tight or space.is_below(space.low_bytes):
            self._is_tight = True
            self._is_tight = not _adjust(client, space, is_full=is_full)


def _adjust(client: redis.Redis, space: Space, *, is_full: bool) -> bool:
    """Returns whether it saves as usual."""
    info: Any = client.info()
    # Saving begins with a copy of all that it holds, beside the old file.
    has_room_for_copy = space.free_bytes - info["used_memory"] > space.reserve_bytes * 3 // 4
    if is_full or not (info["aof_enabled"] or has_room_for_copy):
        if info["aof_enabled"]:
            client.config_set("appendfsync", "everysec", "appendonly", "no")
            logger.warning("The disk is full, so Redis goes on in memory alone until there is room.")
        client.set(UNSAVED_KEY, 1, nx=True)
        return False
    if not info["aof_enabled"] or client.config_get("appendfsync")["appendfsync"] != "always":
        client.config_set("appendfsync", "always", "appendonly", "yes")
    if not info["aof_enabled"]:
        client.delete(UNSAVED_KEY)
        logger.warning("The disk has room, and Redis saves again.")
    elif has_room_for_copy and info["aof_current_size"] > 2 * info["used_memory"]:
        client.bgrewriteaof()
    return True
