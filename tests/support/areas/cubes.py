"""A cube's transactions in process, with times that the test gives."""

from unittest.mock import patch

import yaml

from bus.times import SECOND_US, parse_time, to_datetime
from portal.metrics.cubes.partition_store import PendingFacts
from portal.metrics.cubes.store import CubeStore
from portal.metrics.services import METRIC_SCHEMAS
from tests.support.configuration import planned

NOON_US = parse_time("2026-03-08T12:00Z")


def at(seconds):
    return NOON_US + round(seconds * SECOND_US)


def plan_of(terms=None, **sections):
    """It lists no restarts, which take half of a change's time."""
    with patch("portal.configuration.changes._running", dict):
        return planned(yaml.safe_dump(sections, sort_keys=False), **terms or {})


def open_cube(name="S", **options):
    """As after an edit. It counts the retained facts for whatever is new."""
    store = CubeStore(METRIC_SCHEMAS.named(name), 1, **options)
    while store.checkpoint.fills:
        store.fill()
    store.commit(PendingFacts())
    return store


def count(store, *facts):
    """Each begins with its seconds after noon. They are the cube's time too."""
    for seconds, *rest in facts:
        store.commit(PendingFacts([(to_datetime(at(seconds)), *rest)], source_us=at(seconds)))
