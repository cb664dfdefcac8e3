"""Rules and schedules from YAML, for `apply` and `backtest` alike. Importing this loads no Django."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from bus.errors import BusboardError
from bus.text.durations import duration_text
from cep.row_files.dates import zone_named
from cep.rules.cadence import Repeat
from cep.rules.definition import NoData, RuleError
from cep.rules.schedule import Schedule, read_days, read_hours
from portal.alerts.rules.drafts import ActionDraft, RuleDraft, Severity, When
from portal.configuration.items import Item

_TEXTS = ("description", "hierarchy", "level", "stream", "monitor", "set", "clear", "schedule", "owner")
_DURATIONS = ("hold", "no_data_after", "every")


class ScheduleTexts(NamedTuple):
    days: str
    hours: str
    time_zone: str

    def read(self) -> Schedule:
        parts: list[Any] = []
        for name, read, text in zip(self._fields, (read_days, read_hours, zone_named), self, strict=True):
            try:
                parts.append(read(text))
            except BusboardError as error:
                raise RuleError(name, str(error)) from None
        return Schedule(*parts)


@contextmanager
def placed(item: Item) -> Iterator[None]:
    """Gives a mistake in one setting its file and line."""
    try:
        yield
    except RuleError as error:
        raise item.error(error.part, str(error)) from None
    except ValidationError as error:
        first = error.errors()[0]
        raise item.error(str(first["loc"][0]), first["msg"]) from None


def read_schedule(item: Item) -> tuple[str, ScheduleTexts]:
    name = item.name()
    texts = ScheduleTexts(
        item.joined("days") or "", item.joined("hours") or "", item.text("time_zone", "UTC")
    )
    item.refuse_unknown_keys()
    with placed(item):
        texts.read()
    return name, texts


def read_params(item: Item) -> dict[str, str] | None:
    """A list, as of addresses, is its values with commas between."""
    params = item.item("params")
    return {name: params.joined(name) or "" for name in params.given_keys()} if params else None


def read_action(item: Item) -> ActionDraft:
    when = [
        word.strip().lower()
        for word in (item.joined("when") or "set, clear").replace("both", "set, clear").split(",")
    ]
    for word in set(when) - set(get_args(When)):
        raise item.error("when", f"{word!r} is not known; write set, clear or both")
    every = item.seconds("every")
    action = ActionDraft.model_validate(
        {
            "destination": item.text("destination", ""),
            "action": item.text("action", ""),
            "params": read_params(item),
            "when": when,
            "repeat": item.choice("repeat", get_args(Repeat), "recurring" if every else "once"),
            "every": every,
            "max_count": item.number("max_count", 3) if item.has("max_count") else None,
        }
    )
    item.refuse_unknown_keys()
    return action


def read_rule(item: Item) -> RuleDraft:
    with placed(item):
        draft = RuleDraft.model_validate(
            {
                "name": item.name(),
                **{key: item.text(key, "") for key in _TEXTS},
                "key": item.texts("key") or [],
                "evaluate": item.choice("evaluate", ("closed", "live"), "closed"),
                "hold": item.seconds("hold"),
                "no_data": item.choice("no_data", get_args(NoData)) if item.has("no_data") else None,
                "no_data_after": item.seconds("no_data_after"),
                "severity": item.choice("severity", get_args(Severity), "warning"),
                "enabled": item.flag("enabled", True),
                "actions": list(map(read_action, item.items("actions", f"{item.label}: action"))),
            }
        )
        item.refuse_unknown_keys()
        draft.check()
    return draft


def written(draft: RuleDraft | ActionDraft) -> dict[str, Any]:
    """For YAML: without what is at its default."""
    settings = draft.model_dump(exclude_defaults=True)
    settings |= {key: duration_text(settings[key]) for key in _DURATIONS if key in settings}
    if isinstance(draft, RuleDraft) and draft.actions:
        settings["actions"] = list(map(written, draft.actions))
    elif settings.get("action"):
        settings.pop("destination", None)
    return settings
