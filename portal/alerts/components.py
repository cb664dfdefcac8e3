from collections.abc import Iterator

from portal.alerts.models import Rule
from portal.alerts.rules.monitor import monitor_rules, run_monitor
from portal.alerts.rules.stream_rules import StreamRule
from portal.core.db.connections import in_thread
from portal.runtime.component import COMPONENT_KINDS, ComponentKind, Context, DesiredComponent, revision_of
from portal.runtime.restarts import OutdatedError, follows_outage, kept_current

_STREAM_RULES = Rule.objects.filter(stream__isnull=False).select_related("stream", "schedule")


def monitor_component() -> DesiredComponent:
    return DesiredComponent("monitor", "alerts", revision_of([rule.revision for rule in monitor_rules()]))


def rule_component(rule: Rule) -> DesiredComponent:
    return DesiredComponent("rule", rule.name, rule.revision, rule.enabled)


def _wanted_rules() -> Iterator[DesiredComponent]:
    return map(rule_component, _STREAM_RULES.all())


async def _run_rule(context: Context) -> None:
    after_outage = follows_outage(context)
    rule = await in_thread(_STREAM_RULES.filter(name=context.name, enabled=True).first)
    if not (rule and rule.stream):
        raise OutdatedError(f"rule {context.name} no longer watches a stream")
    await (await in_thread(StreamRule, rule, rule.stream, context, after_outage)).run()


COMPONENT_KINDS.register(ComponentKind("rule", _wanted_rules, kept_current(_run_rule)))
COMPONENT_KINDS.register(ComponentKind("monitor", lambda: [monitor_component()], kept_current(run_monitor)))
