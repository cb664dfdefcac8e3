"""Rare news that other processes should hear at once. They also look for it now and then, so it may be lost."""

from contextlib import suppress

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction
from django.db.models import Model
from django.db.models.signals import post_delete, post_save

from bus.redis.client import KEY_PREFIX, REDIS_FAILURES
from portal.core.db.connections import blocking_redis

CONFIGURATION_KEY = f"{KEY_PREFIX}configuration-version"
ACCESS_GROUP = "access"


def announce_configuration_change() -> None:
    """Makes the workers read again what should run."""

    def announce() -> None:
        with suppress(*REDIS_FAILURES):
            blocking_redis().incr(CONFIGURATION_KEY)

    if settings.REDIS_URL:
        transaction.on_commit(announce)


def _on_change(**signal: object) -> None:
    announce_configuration_change()


def announce_changes_of(model: type[Model]) -> None:
    """Whenever one of its rows is saved or deleted."""
    post_save.connect(_on_change, model)
    post_delete.connect(_on_change, model)


def announce_access_change() -> None:
    """Makes every open socket check its login again."""

    def announce() -> None:
        with suppress(*REDIS_FAILURES):
            async_to_sync(get_channel_layer().group_send)(ACCESS_GROUP, {"type": "access.changed"})

    if settings.REDIS_URL:
        transaction.on_commit(announce)
