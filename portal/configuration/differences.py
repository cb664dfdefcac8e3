"""How two sets of exported settings differ, in words for a person."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from portal.configuration.plans import Difference

Settings = Mapping[str, Any]

_MAX_CHARACTERS = 2000


def differences(before: Settings, after: Settings, left_out: Collection[str] = ()) -> list[Difference]:
    return [
        Difference(setting, *_changed_lines(_text(old), _text(new)), setting in left_out)
        for key in changed_keys(before, after)
        for setting, old, new in _by_part(key, before.get(key), after.get(key))
    ]


def changed_keys(before: Settings, after: Settings) -> list[str]:
    """As JSON, since the order of a stream's columns counts, and 1 is not true."""
    return [key for key in {**before, **after} if json.dumps(before.get(key)) != json.dumps(after.get(key))]


def _by_part(setting: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in changed_keys(old, new):
            yield from _by_part(f"{setting}.{key}", old.get(key), new.get(key))
        if (was := [key for key in old if key in new]) != (now := [key for key in new if key in old]):
            yield f"order of {setting}", was, now
    else:
        yield setting, old, new


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and value:
        separator = "\n" if any(isinstance(each, dict | list) for each in value) else ", "
        return separator.join(str(_text(each)) for each in value)
    return json.dumps(value, ensure_ascii=False)


def _changed_lines(old: str | None, new: str | None) -> tuple[str | None, str | None]:
    if old and new and "\n" in old + new:
        gone, come = _lines_without(old, new), _lines_without(new, old)
        if gone or come:
            old, new = gone or None, come or None
    return _cut(old), _cut(new)


def _lines_without(text: str, other: str) -> str:
    spare, lines = Counter(other.splitlines()), []
    for line in text.splitlines():
        spare[line] -= 1
        if spare[line] < 0:
            lines.append(line)
    return "\n".join(lines)


def _cut(text: str | None) -> str | None:
    return f"{text[:_MAX_CHARACTERS]}…" if text and len(text) > _MAX_CHARACTERS else text
