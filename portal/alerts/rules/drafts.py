"""A rule as users write it, in YAML and in the API. Importing this loads no Django."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from bus.errors import BusboardError
from bus.times import SECOND_US
from cep.metrics.plan import HierarchyPlan, LevelPlan
from cep.rules.cadence import Cadence, Repeat
from cep.rules.definition import Definition, NoData, RuleError
from cep.rules.schedule import Schedule
from portal.core.http.schemas import Seconds

Severity = Literal["info", "warning", "critical"]
When = Literal["set", "clear"]

MAX_ACTIONS = 20
_PATTERN_CLEARS_SECONDS = 300


class ActionDraft(BaseModel):
    """Either a named `destination`, or for admins, an `action` with its `params`."""

    model_config = ConfigDict(extra="forbid")

    destination: str = ""
    action: str = ""
    params: dict[str, str] | None = Field(None, description="Shown only to admins")
    when: list[When] = ["set", "clear"]
    repeat: Repeat = "once"
    every: Seconds = 0
    max_count: int | None = Field(None, ge=0, description="The repeats after the first")

    @property
    def cadence(self) -> Cadence:
        every_us = round(self.every * SECOND_US)
        return Cadence("set" in self.when, "clear" in self.when, self.repeat, every_us, self.max_count)

    def check(self) -> None:
        if not self.when:
            raise BusboardError("`when` is empty, so it would never run; write set, clear or both")
        if self.repeat != "once" and "set" not in self.when:
            raise BusboardError("only an action on set can repeat; add set to `when`")
        if (self.repeat == "recurring") != bool(self.every) or 0 < self.every < 1:
            raise BusboardError(
                "`repeat: recurring` and `every`, of at least 1s, go together; give both or neither"
            )
        if self.max_count is not None and self.repeat == "once":
            raise BusboardError("`max_count` counts repeats, and this runs once; add `every`, or remove it")


class RuleDraft(BaseModel):
    """It watches one of `hierarchy`, `stream` and `monitor`."""

    model_config = ConfigDict(extra="forbid")

    name: str
    description: str = Field("", max_length=300)
    hierarchy: str = Field("", description="schema/cube/hierarchy")
    level: str = Field("", description="By default the deepest")
    stream: str = ""
    key: list[str] = Field([], description="The stream's columns that tell incidents apart")
    monitor: str = Field("", description="A part of Busboard itself; /rule-choices lists them")
    set: str = ""
    clear: str = Field("", description="By default, the set condition no longer holding")
    evaluate: Literal["closed", "live"] = "closed"
    hold: Seconds = 0
    no_data: NoData | None = Field(
        None, description="By default keep; clear where every row of a stream sets"
    )
    no_data_after: Seconds = 0
    schedule: str = ""
    severity: Severity = "warning"
    owner: str = Field("", max_length=200)
    enabled: bool = True
    actions: list[ActionDraft] = Field([], max_length=MAX_ACTIONS)

    def check(self) -> None:
        if [bool(self.hierarchy), bool(self.stream), bool(self.monitor)].count(True) != 1:
            raise RuleError("hierarchy", "a rule watches one thing; give a hierarchy, a stream or a monitor")
        if self.level and not self.hierarchy:
            raise RuleError("level", "only a hierarchy has levels; remove this")
        if self.key and not self.stream:
            raise RuleError("key", "only a stream's key can be chosen; remove this")
        if not (self.set.strip() or self.stream or self.no_data == "alert"):
            raise RuleError("set", "there is no condition; write one such as AvgDuration > 250000")
        for number, action in enumerate(self.actions, 1):
            try:
                action.check()
            except BusboardError as error:
                raise RuleError("actions", f"action {number}: {error}") from None

    def definition(self, schedule: Schedule | None) -> Definition:
        # Where every row sets the rule, only the lack of rows can clear it.
        is_pattern = bool(self.stream) and not (self.set.strip() or self.clear.strip())
        no_data = self.no_data or ("clear" if is_pattern or self.monitor else "keep")
        usual_seconds = (
            _PATTERN_CLEARS_SECONDS if is_pattern and no_data == "clear" else 5 * bool(self.monitor)
        )
        return Definition(
            self.name,
            self.set,
            self.clear,
            self.evaluate == "live",
            round(self.hold * SECOND_US),
            no_data,
            round((self.no_data_after or usual_seconds) * SECOND_US),
            schedule,
            any(action.repeat == "every_match" for action in self.actions),
        )

    def level_of(self, plan: HierarchyPlan) -> LevelPlan:
        levels = {level.name: level for level in plan.levels}
        if not (levels and plan.definition.enabled):
            raise RuleError("hierarchy", f"{self.hierarchy} is disabled, or has no computed level; enable it")
        if self.level and self.level not in levels:
            raise RuleError(
                "level", f"there is no level {self.level[:80]!r} with nodes; use one of {', '.join(levels)}"
            )
        return levels[self.level] if self.level else plan.levels[-1]
