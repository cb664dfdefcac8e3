"""What a rule watches."""

from collections.abc import Iterator
from typing import NamedTuple

from cep.ccl.errors import unknown
from cep.metrics.plan import LevelPlan
from cep.metrics.schema import SchemaError
from cep.rules.definition import CompiledRule, RuleError, RuleScope
from portal.alerts.models import Rule
from portal.alerts.rules.gauges import GAUGES
from portal.alerts.specs import RuleSpec
from portal.configuration.specs import Problem
from portal.core.errors import NotFoundError
from portal.metrics.access import find_hierarchy
from portal.metrics.models import Schema
from portal.runtime.component import revision_of
from portal.streams.models import Stream

ALERTS_XML = "portal.alerts/alerts.xml"


class Source(NamedTuple):
    watched: RuleScope
    schema: Schema | None = None
    level: LevelPlan | None = None
    stream: Stream | None = None

    def fingerprint(self, draft: RuleSpec) -> str:
        return revision_of(
            draft.hierarchy, self.level and self.level.name, draft.stream, draft.key, draft.monitor
        )


def source_of(draft: RuleSpec, schema: Schema | None = None) -> Source:
    """`schema` saves looking it up."""
    if draft.hierarchy:
        return _level(draft, schema)
    if draft.monitor:
        if draft.monitor not in GAUGES:
            raise RuleError("monitor", unknown("monitor", draft.monitor, GAUGES))
        return Source(GAUGES[draft.monitor].watched)
    streams = {stream.name: stream for stream in Stream.objects.all()}
    if draft.stream not in streams:
        raise RuleError("stream", unknown("stream", draft.stream, streams, "add it first"))
    names = [name for name, _ in streams[draft.stream].columns]
    for name in set(draft.key) - set(names):
        raise RuleError("key", unknown("column", name, names))
    return Source(RuleScope(list(dict.fromkeys(draft.key)), names, "column"), stream=streams[draft.stream])


def _level(draft: RuleSpec, schema: Schema | None) -> Source:
    rows = [schema] if schema else Schema.objects.select_related("stream")
    try:
        row, plan = find_hierarchy({each.name: each for each in rows}, draft.hierarchy)
    except (NotFoundError, SchemaError) as error:
        raise RuleError("hierarchy", str(error)) from None
    if row.built_in == ALERTS_XML:
        raise RuleError(
            "hierarchy", "a rule on the alerts' own hierarchy could set itself off; watch another"
        )
    level = draft.level_of(plan)
    return Source(RuleScope.of_level(level), row, level)


def compile_rule(rule: Rule, source: Source) -> CompiledRule:
    return CompiledRule(rule.draft.definition(rule.hours), source.watched)


def rule_problems() -> Iterator[Problem]:
    for rule in Rule.objects.filter(enabled=True).select_related("schema", "schedule"):
        try:
            compile_rule(rule, source_of(rule.draft, rule.schema))
        except RuleError as error:
            yield Problem(f"rule {rule}", error.part, str(error), error.start, error.end)


def stream_readers() -> list[tuple[int | None, str]]:
    return [
        (rule.stream_id, rule.holder_name) for rule in Rule.objects.filter(enabled=True, stream__isnull=False)
    ]
