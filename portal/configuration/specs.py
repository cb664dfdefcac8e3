"""What a user configures, declared once. YAML, the API, the admin's form and the docs' tables all derive from it.

A field's name is that of its model's column, and its alias, if any, is its key. Importing this loads no Django.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from bus.errors import BusboardError
from portal.configuration.items import Item
from portal.core.names import NAME_PATTERN, NAME_PROBLEM

S = TypeVar("S", bound=BaseModel)


class Problem(NamedTuple):
    """What is wrong with one setting. `target` is empty for the thing that is being saved."""

    target: str
    setting: str
    text: str
    start: int | None = None
    end: int | None = None

    def __str__(self) -> str:
        return f"this change would break {self.target}: {self.text}" if self.target else self.text


class SettingsError(BusboardError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = sorted(problems, key=lambda each: bool(each.target))
        first = self.problems[0]
        super().__init__("; ".join(map(str, self.problems)) if first.target else first.text)
        own = Problem("", "", "") if first.target else first
        self.part, self.start, self.end = own.setting or None, own.start, own.end


def refusal(setting: str, text: str) -> SettingsError:
    return SettingsError([Problem("", setting, text)])


@dataclass(frozen=True)
class Setting:
    """What a field's type does not say."""

    # Its heading in the admin. The fields after it stay under it.
    section: str = ""
    beside_previous: bool = False
    # Lines of a box for code, and an example to show in it.
    rows: int = 0
    placeholder: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    is_fixed: bool = False
    # Another field's name, and the value without which this one has no effect.
    only_with: tuple[str, str] | None = None
    is_always_exported: bool = False
    # Typed in unseen. Given empty, it reaches the service as "", which removes it; left out, it is None.
    is_secret: bool = False
    # Reads its key from YAML, where its type's usual way does not.
    read: Callable[[Item, str], Any] | None = None


def setting_of(info: FieldInfo) -> Setting:
    return next((each for each in reversed(info.metadata) if isinstance(each, Setting)), Setting())


def type_of(info: FieldInfo) -> Any:
    """Without `| None`."""
    if get_origin(info.annotation) in (Union, UnionType):
        kinds = [each for each in get_args(info.annotation) if each is not NoneType]
        return kinds[0] if len(kinds) == 1 else info.annotation
    return info.annotation


def is_nested(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def listed_spec(kind: Any) -> type[BaseModel] | None:
    """The spec of a list's items, if they have one."""
    return get_args(kind)[0] if get_origin(kind) is list and is_nested(get_args(kind)[0]) else None


def applicable(spec: type[BaseModel], values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the values that others have left with no effect."""

    def applies(name: str) -> bool:
        condition = setting_of(spec.model_fields[name]).only_with
        return (
            not condition or values.get(condition[0], spec.model_fields[condition[0]].default) == condition[1]
        )

    return {name: value for name, value in values.items() if applies(name)}


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_by_name=True)

    @model_validator(mode="after")
    def _refuse_what_has_no_effect(self) -> Self:
        fields = type(self).model_fields
        for name in fields.keys() - applicable(type(self), dict(self)).keys():
            if getattr(self, name) != fields[name].get_default(call_default_factory=True):
                other, value = setting_of(fields[name]).only_with or ("", "")
                raise refusal(
                    fields[name].alias or name,
                    f"this has no effect while {other} is {getattr(self, other)}; remove it, or set {other} to {value}",
                )
        return self


def _check_name(name: str) -> str:
    if not re.match(NAME_PATTERN, name):
        raise ValueError(NAME_PROBLEM % {"value": name})
    return name


Name = Annotated[str, AfterValidator(_check_name), Setting(is_fixed=True)]
Enabled = Annotated[bool, Field(True), Setting(beside_previous=True, is_always_exported=True)]


def validated(spec: type[S], values: Mapping[str, Any]) -> S:
    """Raises SettingsError, whose settings are keys."""
    try:
        return spec.model_validate(values)
    except ValidationError as error:
        keys = {name: info.alias or name for name, info in spec.model_fields.items()}
        problems = []
        for each in error.errors():
            first, *inner = map(str, each["loc"] or [""])
            text = str(each["ctx"]["error"]) if each["type"] == "value_error" else _advice(each)
            problems.append(Problem("", keys.get(first, first), ": ".join([*inner, text])))
        raise SettingsError(problems) from None


def _advice(error: Mapping[str, Any]) -> str:
    """Pydantic's own words, which never quote the value: it could be a secret."""
    if error["type"] == "missing":
        return "this key is missing; add it"
    text: str = error["msg"]
    given = f" is {error['input']}, and" if type(error["input"]) is int else ""
    return re.sub(r"^(Input|String|List) should", f"this{given} should", text)


def read_spec(item: Item, spec: type[S]) -> S:
    """From YAML, with errors that name the line."""
    if "name" in spec.model_fields and setting_of(spec.model_fields["name"]).is_fixed:
        item.name()
    given = {
        info.alias or name: _read(item, info.alias or name, info) for name, info in spec.model_fields.items()
    }
    item.refuse_unknown_keys()
    try:
        return validated(spec, {key: value for key, value in given.items() if value is not None})
    except SettingsError as error:
        raise item.error(error.part, str(error)) from None


def _read(item: Item, key: str, info: FieldInfo) -> Any:
    kind = type_of(info)
    if read := setting_of(info).read:
        return read(item, key)
    if not item.has(key):
        return None
    if setting_of(info).is_secret:
        return item.optional_text(key)
    if is_nested(kind):
        return read_spec(item.item(key) or item, kind)
    if element := listed_spec(kind):
        return [read_spec(each, element) for each in item.items(key, f"{item.label}: {key}")]
    if kind == list[str]:
        return item.texts(key)
    if kind == dict[str, str]:
        return dict(item.pairs(key) or ())
    if kind not in (str, bool, int, float) and get_origin(kind) is not Literal:
        return item.plain(key)
    if not (text := item.optional_text(key)):
        return None
    if get_origin(kind) is Literal:
        return item.choice(key, get_args(kind))
    if kind is int:
        return item.number(key, 1 if info.is_required() else info.default or 1)
    return item.flag(key, False) if kind is bool else text


def exported(spec: BaseModel) -> dict[str, Any]:
    """Without what is at its default."""
    always = {name for name, info in type(spec).model_fields.items() if setting_of(info).is_always_exported}
    whole, changed = (
        spec.model_dump(mode="json", by_alias=True, exclude_defaults=each) for each in (False, True)
    )
    changed |= spec.model_dump(mode="json", by_alias=True, include=always)
    return {key: changed[key] for key in whole if key in changed}


def reference_table(spec: type[BaseModel]) -> str:
    """In Markdown, for the docs."""
    lines = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, info in spec.model_fields.items():
        if info.exclude:
            continue
        default, condition = info.default, setting_of(info).only_with
        is_shown = not info.is_required() and (default or default is False)
        text = f"[{', '.join(map(str, default))}]" if isinstance(default, list) else str(default)
        shown = f"`{text.lower() if isinstance(default, bool) else text}`" if is_shown else ""
        meaning = (f"With `{condition[0]}: {condition[1]}`. " if condition else "") + (info.description or "")
        lines.append(f"| `{info.alias or name}` | {shown} | {meaning} |".replace("  ", " "))
    return "\n".join(lines)
