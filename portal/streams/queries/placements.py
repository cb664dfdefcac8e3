"""A change of columns moves no query's values into other columns: the query's select list is written out instead."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from cep.ccl import CclError
from cep.ccl.plans.placement import placed_as_before
from portal.configuration.changes import Change
from portal.configuration.plans import Effect
from portal.configuration.services import Service
from portal.configuration.specs import SettingsError
from portal.streams import dataflow
from portal.streams.columns.changes import write_carried
from portal.streams.models import Query, Stream
from portal.streams.queries.definitions import (
    QueryVersion,
    StreamRecord,
    all_streams,
    present_version,
    present_versions,
)
from portal.streams.queries.statements import definers, named_selects
from portal.streams.specs import QuerySpec


def in_place(query: Query, before: QueryVersion, streams: Mapping[str, Stream]) -> str:
    """The query's text, with each statement's values going where they went in an earlier version."""
    catalogue, text = {name: stream.shape for name, stream in streams.items()}, query.ccl
    # A stream that follows a statement has a column for each of its values.
    defining = definers([query, *Query.objects.exclude(pk=query.pk)], streams).values()
    with suppress(CclError):  # `settle` says what is wrong
        for name, select in reversed(list(named_selects(query, streams))):
            if (old := before.statements.get(name)) and (query, select) not in defining:
                later = (StreamRecord.of(streams[each]) for each in old.catalogue if each in streams)
                earlier = old.plan.outline.select, old.catalogue
                if placed := placed_as_before(*earlier, select, catalogue, old.survivors(later)):
                    text = text[: select.start] + placed + text[select.end :]
    return text


def keep_in_place(service: Service[QuerySpec, Query]) -> Callable[[Change], None]:
    before = present_versions()

    def follow_up(change: Change) -> None:
        kinds = {each.target.partition(" ")[0] for each in change.plan.steps if each.result == "changed"}
        if kinds.isdisjoint(("stream", "table", "query")):
            return
        with suppress(SettingsError):  # it may be mended here, and is raised again otherwise
            dataflow.settle(with_readers=False)
        streams = all_streams()
        for query in Query.objects.filter(pk__in=[each.pk for each in before]):
            if (
                _is_affected(query, before[query], streams)
                and (ccl := in_place(query, before[query], streams)) != query.ccl
            ):
                write_carried(change, service, query, ccl=ccl)
                text = "its select list is written out, so that each value still goes into its column"
                change.note([Effect(service.target_of(query), text)])

    return follow_up


def _is_affected(query: Query, before: QueryVersion, streams: Mapping[str, Stream]) -> bool:
    with suppress(CclError, KeyError):
        return present_version(query, streams) != before
    return False
